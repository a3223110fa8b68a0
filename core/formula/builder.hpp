#pragma once

#include <optional>
#include <span>

#include "core/formula/program.hpp"
#include "slabflow/private/promotion.hpp"

namespace slabflow::formula {

/// The result of an instruction, with the type that the job format gives it.
struct Value {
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

  /// add, subtract, multiply, floor_divide or modulo: exact for integers.
  Value arithmetic(Op op, const Value& a, const Value& b);
  /// negate or absolute.
  Value sign_change(Op op, const Value& a);
  Value power(const Value& base, const Value& exponent);
  /// An operation whose result is real whatever its operands.
  Value real_function(Op op, std::span<const Value> operands);
  Value rounding(Op op, const Value& a);
  /// Folds the operands with `ops`, each lesser or greater, in the type that holds them all.
  Value extreme(std::span<const Op> ops, std::span<const Value> operands);
  Value where(const Value& condition, const Value& a, const Value& b);
  /// less, less_equal, equal or not_equal, from the exact values.
  Value compare(Op op, const Value& a, const Value& b);
  Value truth(const Value& a);
  /// Converts a value in the way that the `dtype` of a step does.
  Value converted(const Value& a, DType dtype);

  /// The real or the imaginary part, by its instruction. Of a real value, that is itself or zero.
  Value part(Op op, const Value& a);
  Value complex(const Value& real, const Value& imag);

  /// The program that stores `result`, without instructions that it does not need.
  Program finish(const Value& result) const;

 private:
  /// The position of `a` in a compute type, which holds it or is real.
  int widened(const Value& a, DType type);

  Program program_;
};

}  // namespace slabflow::formula
