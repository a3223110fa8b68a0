#pragma once

#include <optional>
#include <span>

#include "core/formula/program.hpp"
#include "slabflow/private/promotion.hpp"

namespace slabflow::formula {

/// The result of an instruction, with the type that the job format gives it.
struct Value {
  /// The position of the instruction in the program.
  int at = -1;
  NumberType type;
  std::optional<HostArray> constant{};  ///< known before the run
  bool literal = false;                 ///< typed in the formula, so that its value decides its type
};

/// Applies the typing rules of formulas, one operator at a time. Of the operators, only `where` takes complex values;
/// complex.hpp has the others.
class Builder {
 public:
  Value array(int id, const NumberType& type);
  Value scalar(int id, DType dtype);
  Value constant(const HostArray& number, bool literal);
  Value index(Index axis);
  Value random(const Value& seed, DType real);

  /// `op` is add, subtract, multiply, floor_divide or modulo. The result is exact for integers.
  Value arithmetic(Op op, const Value& a, const Value& b);
  /// `op` is negate or absolute.
  Value sign_change(Op op, const Value& a);
  Value power(const Value& base, const Value& exponent);
  /// An operation whose result is real whatever its operands.
  Value real_function(Op op, std::span<const Value> operands);
  Value rounding(Op op, const Value& a);
  /// Folds the operands with `ops`, each lesser or greater, in the type that holds them all.
  Value extreme(std::span<const Op> ops, std::span<const Value> operands);
  Value where(const Value& condition, const Value& a, const Value& b);
  /// `op` is less, less_equal, equal or not_equal. The exact values are compared, whatever their types.
  Value compare(Op op, const Value& a, const Value& b);
  Value truth(const Value& a);
  /// Converts a value in the way that the `dtype` of a step does.
  Value converted(const Value& a, DType dtype);

  /// `op` is real_part or imag_part. A real value is its own real part, and its imaginary part is zero.
  Value part(Op op, const Value& a);
  Value complex(const Value& real, const Value& imag);

  /// The program that stores `result`, without instructions that it does not need.
  Program finish(const Value& result) const;

 private:
  /// Converts `a` to a compute type, which must hold it or be real, and gives the position of the result.
  int widened(const Value& a, DType type);

  Program program_;
};

}  // namespace slabflow::formula
