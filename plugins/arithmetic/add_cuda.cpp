#include "plugins/arithmetic/add.hpp"

namespace slabflow {

extern const slabflow_source arithmetic_headers[];

void Add::run_cuda(const Call& call) const {
  const RowWalk rows = walk(call);
  const DType result = call.output().dtype;
  const GroupGrid grid = rows.groups(0, result);
  std::string body;
  std::string sum = "in0.at[i]";
  for (int i = 0; i < call.input_count(); ++i) {
    const std::string name = "in" + std::to_string(i);
    body.append("const auto ")
        .append(name)
        .append(" = load_group")
        .append(rows.access(i + 1, call.input(i).dtype, grid));
    body.append("(operands.of[").append(std::to_string(i + 1)).append("], at);\n");
    if (i == 0) continue;
    sum.insert(0, std::string("wrapping_add<") + cuda_name_of(partial_types_[i - 1]) + ">(");
    sum.append(", ").append(name).append(".at[i])");
  }
  body += std::string("Group<") + cuda_name_of(result) + "> out;\n";
  body += "#pragma unroll\nfor (int i = 0; i < group_size; ++i) out.at[i] = " + sum + ";\n";
  body += "store_group" + rows.access(0, result, grid) + "(operands.of[0], at, out);\n";
  call.launch(pointwise_kernel(arithmetic_headers, "slabflow/private/rows.cuh", rows, grid, "", body), &grid,
              rows.operands().data());
}

}  // namespace slabflow
