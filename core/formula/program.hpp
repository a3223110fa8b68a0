// A formula as typed instructions, which both back ends execute.
#pragma once

#include <functional>
#include <vector>

#include "core/base/host_array.hpp"

namespace slabflow::formula {

// clang-format off
enum class Op {
  load, scalar, constant, index, convert, wrap_to_signed, uniform_random,
  add, subtract, multiply, divide, floor_divide, modulo, power, negate, absolute, lesser, greater, where,
  less, less_equal, equal, not_equal, order, real_part, imag_part, make_complex,
  sqrt, floor, ceil, trunc, rint, exp, log, log2, log10, sin, cos, tan, asin, acos, atan, tanh, atan2, hypot
};
// clang-format on

constexpr bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }
/// Whether it is slow, and may round differently on the two back ends.
constexpr bool is_transcendental(Op op) { return op >= Op::exp || op == Op::power; }

/// The function that does this to one element: in element_math.hpp, or in the C library.
const char* function_name(Op op);

/// Instructions compute in five types, and only take complex values apart or put them together. This is the type that
/// holds `dtype`; a bool is 0 or 1.
constexpr DType compute_type_of(DType dtype) {
  if (dtype == SLABFLOW_UINT32) return SLABFLOW_INT64;
  return bytes_of(dtype) < 4 ? SLABFLOW_INT32 : dtype;
}

struct Instruction {
  Op op = Op::constant;
  /// The type of the value: what a load reads, or what a conversion saturates to. The value is held in type().
  DType dtype = SLABFLOW_INT64;
  std::vector<int> arguments{};  ///< earlier instructions
  /// The caller's id of an array or a scalar, the bits of a constant, or the axis of an index.
  Index payload = 0;

  DType type() const { return compute_type_of(dtype); }
  bool operator==(const Instruction&) const = default;
};

/// The function of element_math.hpp or the C library that a generated kernel calls for an instruction with arguments.
std::string cuda_function_of(const Instruction& instruction);

/// The payload of an index that counts through the whole array in C order, as index() with no axis does.
inline constexpr Index flat_index = 100;

struct Program {
  std::vector<Instruction> code;
  int result = -1;
  DType dtype = SLABFLOW_FLOAT64;  ///< in which the result is stored; it holds every value of the result

  /// Appends the instruction, unless the program has an equal one already, and gives its position.
  int emit(Instruction instruction);

  /// Copies what `other`'s result needs, and gives the position of that result. `inlined` gives the program to put in
  /// place of an array's load, or null.
  int append(const Program& other, const std::function<const Program*(int)>& inlined = {});

  /// The program that gives the value of this instruction, in the type that it is computed in.
  Program part(int instruction) const;
  /// The payloads of loads, scalars or indices, in order.
  std::vector<int> payloads(Op op) const;

  bool has_complex() const;

  /// For each instruction, whether its value is the same for all elements. The host computes those once.
  std::vector<bool> uniform() const;
};

/// Loads the array `id` and converts it.
Program conversion(int id, DType from, DType to);

}  // namespace slabflow::formula
