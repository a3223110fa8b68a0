#include "core/formula/complex.hpp"

#include "core/base/error.hpp"

namespace slabflow::formula {
namespace {

class ComplexRules {
 public:
  explicit ComplexRules(Builder& build) : build_(build) {}

  std::optional<Value> unary(const std::string& name, const Value& z) {
    const Value x = real(z);
    const Value y = imag(z);
    if (name == "+") return z;
    if (name == "real") return x;
    if (name == "imag") return y;
    if (name == "-") return build_.complex(negated(x), negated(y));
    if (name == "conj") return is_complex(z.type.dtype) ? build_.complex(x, negated(y)) : z;
    if (name == "abs") return function(Op::hypot, {x, y});
    if (name == "angle") return function(Op::atan2, {y, x});
    if (name == "isnan") return binary("!=", z, z);
    if (name == "isfinite") return both(Op::lesser, is_finite(x), is_finite(y));
    if (name == "sqrt") return square_root(x, y);
    if (name != "exp") return std::nullopt;
    const Value size = function(Op::exp, {x});
    // An infinite size times sin(0) would be NaN.
    return build_.complex(times(size, function(Op::cos, {y})),
                          build_.where(is_zero(y), y, times(size, function(Op::sin, {y}))));
  }

  std::optional<Value> binary(const std::string& name, const Value& a, const Value& b) {
    if (name == "+" || name == "-") {
      const Op op = name == "+" ? Op::add : Op::subtract;
      return build_.complex(function(op, {real(a), real(b)}), function(op, {imag(a), imag(b)}));
    }
    if (name == "==" || name == "!=") {
      const Op op = name == "==" ? Op::equal : Op::not_equal;
      return both(name == "==" ? Op::lesser : Op::greater, build_.compare(op, real(a), real(b)),
                  build_.compare(op, imag(a), imag(b)));
    }
    if (name == "*") return product(a, b);
    return name == "/" ? std::optional(quotient(a, b)) : std::nullopt;
  }

 private:
  Value function(Op op, std::initializer_list<Value> operands) { return build_.real_function(op, operands); }
  Value literal(double number) { return build_.constant(HostArray::scalar(number), true); }
  Value real(const Value& z) { return build_.part(Op::real_part, z); }
  Value imag(const Value& z) { return build_.part(Op::imag_part, z); }
  Value plus(const Value& a, const Value& b) { return function(Op::add, {a, b}); }
  Value minus(const Value& a, const Value& b) { return function(Op::subtract, {a, b}); }
  Value times(const Value& a, const Value& b) { return function(Op::multiply, {a, b}); }
  Value over(const Value& a, const Value& b) { return function(Op::divide, {a, b}); }
  Value negated(const Value& a) { return function(Op::negate, {a}); }
  Value magnitude(const Value& a) { return function(Op::absolute, {a}); }
  Value is_zero(const Value& a) { return build_.compare(Op::equal, a, literal(0)); }
  Value is_less(const Value& a, const Value& b) { return build_.compare(Op::less, a, b); }
  Value is_finite(const Value& a) { return is_less(magnitude(a), literal(HUGE_VAL)); }
  Value both(Op op, const Value& a, const Value& b) { return build_.extreme(std::array{op}, std::array{a, b}); }

  Value product(const Value& a, const Value& b) {
    if (!is_complex(a.type.dtype)) return product(b, a);
    if (!is_complex(b.type.dtype)) return build_.complex(times(real(a), b), times(imag(a), b));
    return build_.complex(minus(times(real(a), real(b)), times(imag(a), imag(b))),
                          plus(times(real(a), imag(b)), times(imag(a), real(b))));
  }

  /// Smith's method divides by the greater part of the divisor first, so that no square overflows.
  Value quotient(const Value& a, const Value& b) {
    if (!is_complex(b.type.dtype)) return build_.complex(over(real(a), b), over(imag(a), b));
    const Value is_upright = is_less(magnitude(real(b)), magnitude(imag(b)));
    const auto pick = [&](const Value& upright, const Value& flat) { return build_.where(is_upright, upright, flat); };
    const Value greater = pick(imag(b), real(b));
    const Value lesser = pick(real(b), imag(b));
    const Value ratio = build_.where(is_zero(lesser), lesser, over(lesser, greater));
    const Value scale = plus(greater, times(lesser, ratio));
    const Value first = pick(imag(a), real(a));
    const Value second = pick(real(a), imag(a));
    const Value crossed = over(minus(second, times(first, ratio)), scale);
    return build_.complex(over(plus(first, times(second, ratio)), scale), pick(negated(crossed), crossed));
  }

  /// The greater part comes from a sum, which cannot cancel, and the lesser from that. A zero's sign picks the side of
  /// the negative axis.
  Value square_root(const Value& x, const Value& y) {
    const Value half = literal(0.5);
    const Value greater =
        function(Op::sqrt, {plus(times(half, magnitude(x)), times(half, function(Op::hypot, {x, y})))});
    const Value lesser = build_.where(is_zero(y), literal(0), over(times(half, magnitude(y)), greater));
    const Value is_left = is_less(x, literal(0));
    const Value height = build_.where(is_left, greater, lesser);
    const Value is_below = is_less(plus(y, over(literal(1), y)), literal(0));
    return build_.complex(build_.where(is_left, lesser, greater), build_.where(is_below, negated(height), height));
  }

  Builder& build_;
};

}  // namespace

bool has_complex(std::span<const Value> values) {
  return std::ranges::any_of(values, [](const Value& value) { return is_complex(value.type.dtype); });
}

Value apply_to_complex(Builder& build, const std::string& name, std::span<const Value> operands) {
  ComplexRules rules(build);
  const std::optional<Value> result =
      operands.size() == 1 ? rules.unary(name, operands[0]) : rules.binary(name, operands[0], operands[1]);
  if (!result)
    refuse({}, "'{}' does not work on complex numbers here; take real(), imag() or abs() of the value first", name);
  return *result;
}

}  // namespace slabflow::formula
