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
    append(body, "const auto in", i, " = load_group", rows.access(i + 1, call.input(i).dtype, grid), "(operands.of[",
           i + 1, "], at);\n");
    if (i > 0) sum = joined("wrapping_add<", partial_types_[i - 1], ">(", sum, ", in", i, ".at[i])");
  }
  append(body, "Group<", result, "> out;\n");
  append(body, "#pragma unroll\nfor (int i = 0; i < group_size; ++i) out.at[i] = ", sum, ";\n");
  append(body, "store_group", rows.access(0, result, grid), "(operands.of[0], at, out);\n");
  call.launch(pointwise_kernel(arithmetic_headers, "slabflow/private/rows.cuh", rows, grid, "", body), &grid,
              rows.operands().data());
}

}  // namespace slabflow
