// Writes a program as CUDA. Only numbers and fixed words go into the text, never a user's names.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/formula/kernel.hpp"

namespace slabflow::formula {

extern const slabflow_source formula_headers[];

std::string cuda_function_of(const Instruction& instruction) {
  if (instruction.op != Op::convert) return function_name(instruction.op);
  return fmt::format("convert<{}>", cuda_name_of(instruction.dtype));
}

CudaLaunch Kernel::for_gpu(std::span<const View> inputs, const View& output) const {
  const RowWalk rows = walk(inputs, output);
  CudaLaunch launch{{}, rows.groups(0, output.dtype), rows.operands(), {0}};
  std::string before = "using namespace formula::math;\n";
  std::string each;
  std::vector<bool> constant;  // known before the run, so that the compiler may use its value
  for (size_t i = 0; i < program_.code.size(); ++i) {
    const Instruction& instruction = program_.code[i];
    const char* type = cuda_name_of(instruction.type());
    constant.push_back(uniform_[i] && instruction.op != Op::scalar &&
                       std::ranges::all_of(instruction.arguments, [&](int argument) { return constant[argument]; }));
    if (register_[i] < 0) continue;
    if (uniform_[i]) {
      std::vector<std::string> words;
      for (const Index word :
           std::span(uniform_bits_[i]).first(ceil_div(bytes_of(instruction.type()), sizeof(Index)))) {
        words.push_back(constant[i] ? fmt::format("{:#x}ULL", static_cast<uint64_t>(word))
                                    : fmt::format("uniforms.bits[{}]", launch.uniforms.size()));
        if (!constant[i]) launch.uniforms.push_back(word);
      }
      before += fmt::format("const {0} v{1} = bits_as<{0}>({2}({3}));\n", type, i,
                            words.size() == 1 ? cuda_word_of(instruction.type()) : "make_complex<uint64_t>",
                            fmt::join(words, ", "));
    } else if (instruction.op == Op::load) {
      before += fmt::format("const auto in{} = load_group{}(operands.of[{}], at);\n", i,
                            rows.access(operand_[i], instruction.dtype, launch.grid), operand_[i]);
      each += fmt::format("const {0} v{1} = in{1}.at[i];\n", type, i);
    } else if (instruction.op == Op::index) {
      each += fmt::format("const int64_t v{0} = int64_t(operands.of[{1}].data) + at.offset(operands.of[{1}], i);\n", i,
                          operand_[i]);
    } else {
      each += fmt::format("const {} v{} = {}(v{});\n", type, i, cuda_function_of(instruction),
                          fmt::join(instruction.arguments, ", v"));
    }
  }
  const std::string body = fmt::format(
      "{}Group<{}> out;\n#pragma unroll\nfor (int i = 0; i < group_size; ++i) {{\n{}out.at[i] = v{};\n}}\n"
      "store_group{}(operands.of[0], at, out);\n",
      before, cuda_name_of(output.dtype), each, program_.result, rows.access(0, output.dtype, launch.grid));
  launch.kernel = pointwise_kernel(formula_headers, "core/formula/kernel.cuh", rows, launch.grid,
                                   fmt::format(", Uniforms<{}> uniforms", launch.uniforms.size()), body);
  return launch;
}

}  // namespace slabflow::formula
