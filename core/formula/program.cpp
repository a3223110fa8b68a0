#include "core/formula/program.hpp"

namespace slabflow::formula {

const char* function_name(Op op) {
  // clang-format off
  constexpr std::array names{
      "load", "scalar", "constant", "index", "convert", "wrap_to_signed", "uniform_random",
      "add", "subtract", "multiply", "divide", "floor_divide", "modulo", "power", "negate", "absolute", "lesser",
      "greater", "where",
      "less", "less_equal", "equal", "not_equal", "order", "real_part", "imag_part", "make_complex",
      "sqrt", "floor", "ceil", "trunc", "rint", "exp", "log", "log2", "log10", "sin", "cos", "tan", "asin", "acos",
      "atan", "tanh", "atan2", "hypot"};
  // clang-format on
  static_assert(names.size() == static_cast<size_t>(Op::hypot) + 1);
  return names.at(static_cast<size_t>(op));
}

int Program::emit(Instruction instruction) {
  const auto position = static_cast<int>(std::ranges::find(code, instruction) - code.begin());
  if (position == std::ssize(code)) code.push_back(std::move(instruction));
  return position;
}

int Program::append(const Program& other, const std::function<const Program*(int)>& inlined) {
  std::vector<bool> needed(other.code.size());
  needed[other.result] = true;
  for (int i = other.result; i >= 0; --i) {
    for (const int argument : other.code[i].arguments) needed[argument] = needed[argument] || needed[i];
  }
  std::vector<int> moved(other.code.size());
  for (int i = 0; i <= other.result; ++i) {
    if (!needed[i]) continue;
    Instruction instruction = other.code[i];
    for (int& argument : instruction.arguments) argument = moved[argument];
    const Program* inner =
        instruction.op == Op::load && inlined ? inlined(static_cast<int>(instruction.payload)) : nullptr;
    moved[i] = inner != nullptr ? append(*inner) : emit(std::move(instruction));
  }
  return moved[other.result];
}

Program Program::part(int instruction) const {
  Program own;
  own.result = own.append({code, instruction});
  own.dtype = code[instruction].type();
  return own;
}

std::vector<int> Program::payloads(Op op) const {
  std::vector<int> found;
  for (const Instruction& instruction : code) {
    if (instruction.op == op) found.push_back(static_cast<int>(instruction.payload));
  }
  return found;
}

bool Program::has_complex() const {
  return std::ranges::any_of(code, [](const Instruction& instruction) { return is_complex(instruction.dtype); });
}

std::vector<bool> Program::uniform() const {
  std::vector<bool> same;
  for (const Instruction& instruction : code) {
    same.push_back(instruction.op != Op::load && instruction.op != Op::index &&
                   std::ranges::all_of(instruction.arguments, [&](int argument) { return same[argument]; }));
  }
  return same;
}

Program conversion(int id, DType from, DType to) {
  Program program;
  program.result = program.emit({Op::load, from, {}, id});
  if (from != to) program.result = program.emit({Op::convert, to, {program.result}});
  program.dtype = to;
  return program;
}

}  // namespace slabflow::formula
