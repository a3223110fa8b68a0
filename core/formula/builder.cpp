#include "core/formula/builder.hpp"

#include "core/base/error.hpp"

namespace slabflow::formula {
namespace {

bool any_real(std::span<const Value> values) {
  return std::ranges::any_of(values, [](const Value& value) { return is_real(value.type.dtype); });
}

NumberType real_type(std::span<const Value> values) {
  NumberType type;
  for (const Value& value : values) type = real_result(type, value.type);
  return type;
}

/// The range of an integer's type. A literal that fits both an unsigned and a signed type may count as either.
IntegerRange range(const Value& value, bool prefer_signed = false) {
  if (!value.literal || value.type.dtype == SLABFLOW_BOOL) return range_of(value.type.dtype);
  const IntegerRange exact{value.constant->exact(), value.constant->exact()};
  const bool can_be_signed = range_of(SLABFLOW_INT64).holds(exact);
  return range_of(prefer_signed && can_be_signed ? smallest_signed_type(exact) : *smallest_type(exact));
}

IntegerRange range_of_result(Op op, const IntegerRange& a, const IntegerRange& b) {
  switch (op) {
    case Op::add: return range_of_sum(a, b);
    case Op::subtract: return {a.low - b.high, a.high - b.low};
    case Op::multiply: return {std::min(a.low * b.high, a.high * b.low), std::max(a.low * b.low, a.high * b.high)};
    case Op::floor_divide: return b.low < 0 ? IntegerRange{std::min(a.low, -a.high), std::max(a.high, -a.low)} : a;
    default: return {std::min(b.low + 1, 0.0L), a.low < 0 ? b.high - 1 : std::min(a.high, b.high - 1)};
  }
}

/// The least type that holds all these integers: float64 if none does, as in NumPy.
DType holding_type(std::span<const Value> values) {
  if (std::ranges::all_of(values, [](const Value& value) { return value.type.dtype == SLABFLOW_BOOL; })) {
    return SLABFLOW_BOOL;
  }
  IntegerRange all;
  for (const Value& value : values) {
    const bool exact = value.literal || value.type.dtype == SLABFLOW_BOOL;
    const long double point = value.literal ? value.constant->exact() : 1;
    const IntegerRange one = exact ? IntegerRange{point, point} : range(value);
    all = {std::min(all.low, one.low), std::max(all.high, one.high)};
  }
  return smallest_type(all).value_or(SLABFLOW_FLOAT64);
}

/// The type of a choice among `values`. `from_array` says that an array makes the choice.
NumberType type_of_choice(std::span<const Value> values, bool from_array) {
  NumberType type = real_type(values);
  if (!any_real(values)) type.dtype = holding_type(values);
  if (is_real(type.dtype) && (type.real || from_array)) return {type.dtype, type.dtype};
  if (type.real) return type;
  return from_array ? NumberType{type.dtype, real_type_of(type.dtype)} : NumberType::of_scalar(type.dtype);
}

bool holds(DType type, const Value& value) {
  if (value.constant) return value.constant->fits(type) || (is_real(type) && std::isnan(value.constant->exact()));
  if (is_real(type)) return digits_of(value.type.dtype) <= digits_of(type);
  return !is_real(value.type.dtype) && range_of(type).holds(range_of(value.type.dtype));
}

/// The cheapest compute type that holds both exactly.
std::optional<DType> common_type(const Value& a, const Value& b, std::initializer_list<DType> candidates) {
  for (const DType type : candidates) {
    if (holds(type, a) && holds(type, b)) return type;
  }
  return std::nullopt;
}

}  // namespace

int Builder::widened(const Value& a, DType type) {
  if (program_.code[a.at].type() == type) return a.at;
  return program_.emit({Op::convert, type, {a.at}});
}

Value Builder::array(int id, const NumberType& type) { return {program_.emit({Op::load, type.dtype, {}, id}), type}; }

Value Builder::scalar(int id, DType dtype) {
  const NumberType type = NumberType::of_scalar(dtype);
  return {program_.emit({Op::scalar, type.dtype, {}, id}), type};
}

Value Builder::constant(const HostArray& number, bool literal) {
  if (is_complex(number.dtype())) return complex(constant(number.part(0), false), constant(number.part(1), false));
  const NumberType type = NumberType::of_scalar(number.dtype());
  const Index bits = number.converted(compute_type_of(type.dtype)).words()[0];
  return {program_.emit({Op::constant, type.dtype, {}, bits}), type, number, literal};
}

Value Builder::index(Index axis) {
  return {program_.emit({Op::index, SLABFLOW_INT64, {}, axis}), {SLABFLOW_INT64, {}}};
}

Value Builder::random(const Value& seed, DType real) {
  const int at =
      program_.emit({Op::uniform_random, SLABFLOW_FLOAT32, {widened(seed, SLABFLOW_INT64), index(flat_index).at}});
  return {at, {SLABFLOW_FLOAT32, real}};
}

Value Builder::arithmetic(Op op, const Value& a, const Value& b) {
  const std::array operands{a, b};
  if (any_real(operands)) return real_function(op, operands);
  NumberType type = exact_result(a.type, b.type, range_of_result(op, range(a), range(b)));
  const NumberType other = exact_result(a.type, b.type, range_of_result(op, range(a, true), range(b, true)));
  if (bytes_of(other.dtype) < bytes_of(type.dtype)) type = other;

  const bool narrow = bytes_of(type.dtype) <= 4 && common_type(a, b, {SLABFLOW_INT32});
  const DType computed = narrow ? SLABFLOW_INT32 : SLABFLOW_INT64;
  const auto operand = [&](const Value& value) {
    if (holds(computed, value)) return widened(value, computed);
    const bool divides = op == Op::floor_divide || op == Op::modulo;
    return divides ? value.at : program_.emit({Op::wrap_to_signed, SLABFLOW_INT64, {value.at}});
  };
  const Value result{program_.emit({op, computed, {operand(a), operand(b)}}), type};
  return {widened(result, compute_type_of(type.dtype)), type};
}

Value Builder::sign_change(Op op, const Value& a) {
  if (op == Op::negate && a.literal && a.type.dtype != SLABFLOW_BOOL) {
    if (is_real(a.type.dtype)) return constant(HostArray::scalar(-a.constant->get<double>()), true);
    const long double negated = -a.constant->exact();
    if (range_of(SLABFLOW_INT64).holds({negated, negated})) {
      return constant(HostArray::scalar(static_cast<int64_t>(negated)), true);
    }
  }
  if (is_real(a.type.dtype)) return real_function(op, {&a, 1});
  if (a.type.dtype == SLABFLOW_UINT64 && op != Op::negate) return a;
  const IntegerRange own = range(a);
  const NumberType type =
      exact_result(a.type, a.type, {-own.high, op == Op::negate ? -own.low : std::max(own.high, -own.low)});
  const DType computed = compute_type_of(type.dtype);
  const int operand =
      a.type.dtype == SLABFLOW_UINT64 ? program_.emit({Op::wrap_to_signed, computed, {a.at}}) : widened(a, computed);
  return {program_.emit({op, computed, {operand}}), type};
}

Value Builder::power(const Value& base, const Value& exponent) {
  const bool whole = exponent.literal && exponent.type.dtype == SLABFLOW_INT64 && exponent.constant->exact() >= 0;
  if (!whole || is_real(base.type.dtype)) {
    const std::array operands{base, exponent};
    if (!exponent.constant || exponent.constant->exact() != 2) return real_function(Op::power, operands);
    const NumberType type = real_type(operands);
    const int root = widened(base, type.dtype);
    return {program_.emit({Op::multiply, type.dtype, {root, root}}), type};
  }
  const auto times = exponent.constant->get<Index>();
  const IntegerRange own = range(base);
  const long double from_low = std::pow(own.low, static_cast<long double>(times));
  const long double from_high = std::pow(own.high, static_cast<long double>(times));
  const NumberType type = exact_result(base.type, base.type, {std::min(from_low, 0.0L), std::max(from_low, from_high)});
  const DType computed = compute_type_of(type.dtype);
  int product = widened(constant(HostArray::scalar(int64_t{1}), true), computed);
  int square = base.type.dtype == SLABFLOW_UINT64 ? program_.emit({Op::wrap_to_signed, SLABFLOW_INT64, {base.at}})
                                                  : widened(base, computed);
  if (times == 0) {
    // The result still has the shape of the base, so it must read it.
    const int zero = program_.emit({Op::subtract, computed, {square, square}});
    return {program_.emit({Op::add, computed, {product, zero}}), type};
  }
  for (Index rest = times; rest > 0; rest /= 2) {
    if (rest % 2 == 1) product = program_.emit({Op::multiply, computed, {product, square}});
    if (rest > 1) square = program_.emit({Op::multiply, computed, {square, square}});
  }
  return {product, type};
}

Value Builder::real_function(Op op, std::span<const Value> operands) {
  const NumberType type = real_type(operands);
  Instruction instruction{op, type.dtype};
  for (const Value& operand : operands) instruction.arguments.push_back(widened(operand, type.dtype));
  return {program_.emit(instruction), type};
}

Value Builder::rounding(Op op, const Value& a) {
  return is_real(a.type.dtype) ? real_function(op, {&a, 1}) : Value{a.at, a.type};
}

Value Builder::extreme(std::span<const Op> ops, std::span<const Value> operands) {
  const NumberType type = type_of_choice(operands, false);
  const DType computed = compute_type_of(type.dtype);
  int at = widened(operands[0], computed);
  for (size_t i = 0; i < ops.size(); ++i)
    at = program_.emit({ops[i], computed, {at, widened(operands[i + 1], computed)}});
  return {at, type};
}

Value Builder::where(const Value& condition, const Value& a, const Value& b) {
  if (is_complex(a.type.dtype) || is_complex(b.type.dtype)) {
    return complex(where(condition, part(Op::real_part, a), part(Op::real_part, b)),
                   where(condition, part(Op::imag_part, a), part(Op::imag_part, b)));
  }
  const NumberType type = type_of_choice(std::array{a, b}, condition.type.real.has_value());
  const DType computed = compute_type_of(type.dtype);
  return {program_.emit({Op::where, computed, {truth(condition).at, widened(a, computed), widened(b, computed)}}),
          type};
}

Value Builder::compare(Op op, const Value& a, const Value& b) {
  const NumberType type{SLABFLOW_BOOL, a.type.real || b.type.real ? std::optional(SLABFLOW_FLOAT32) : std::nullopt};
  const std::optional<DType> common =
      common_type(a, b, {SLABFLOW_INT32, SLABFLOW_FLOAT32, SLABFLOW_INT64, SLABFLOW_UINT64, SLABFLOW_FLOAT64});
  if (common) return {program_.emit({op, SLABFLOW_BOOL, {widened(a, *common), widened(b, *common)}}), type};

  // `order` takes its operands in the order int64, uint64, float64.
  const auto wide_type = [](const Value& value) {
    return NumberType::of_scalar(compute_type_of(value.type.dtype)).dtype;
  };
  const bool swapped = wide_type(b) < wide_type(a);
  const Value& first = swapped ? b : a;
  const Value& second = swapped ? a : b;
  const int sign = program_.emit(
      {Op::order, SLABFLOW_FLOAT64, {widened(first, wide_type(first)), widened(second, wide_type(second))}});
  const int zero = constant(HostArray::scalar(0.0), true).at;
  return {program_.emit({op, SLABFLOW_BOOL, {swapped ? zero : sign, swapped ? sign : zero}}), type};
}

Value Builder::truth(const Value& a) {
  if (a.type.dtype == SLABFLOW_BOOL) return {a.at, a.type};
  return compare(Op::not_equal, a, constant(HostArray::scalar(int64_t{0}), true));
}

Value Builder::part(Op op, const Value& a) {
  if (is_complex(a.type.dtype)) {
    const DType dtype = part_type_of(a.type.dtype);
    const Instruction& whole = program_.code[a.at];
    if (whole.op == Op::make_complex) return {whole.arguments[op == Op::real_part ? 0 : 1], {dtype, a.type.real}};
    return {program_.emit({op, dtype, {a.at}}), {dtype, a.type.real}};
  }
  if (op == Op::real_part) return a;
  // The zeros still have the shape of the value, so they must read it.
  const NumberType type = real_type({&a, 1});
  const int zero = widened(constant(HostArray::scalar(0.0), true), type.dtype);
  return {program_.emit({Op::where, type.dtype, {truth(a).at, zero, zero}}), type};
}

Value Builder::complex(const Value& real, const Value& imag) {
  const NumberType parts = real_type(std::array{real, imag});
  const DType dtype = complex_type_of(parts.dtype);
  return {program_.emit({Op::make_complex, dtype, {widened(real, parts.dtype), widened(imag, parts.dtype)}}),
          {dtype, parts.real}};
}

Value Builder::converted(const Value& a, DType dtype) {
  if (is_complex(dtype)) {
    const auto converted_part = [&](Op op) { return converted(part(op, a), part_type_of(dtype)); };
    return a.type.dtype == dtype ? Value{a.at, {dtype, real_type_of(dtype)}}
                                 : complex(converted_part(Op::real_part), converted_part(Op::imag_part));
  }
  if (is_complex(a.type.dtype))
    refuse({},
           "the type {} cannot hold complex numbers; take real(), imag() or abs() of the value first, or use dtype: "
           "complex128",
           name_of(dtype));
  const int at = a.type.dtype == dtype ? a.at : program_.emit({Op::convert, dtype, {a.at}});
  return {at, {dtype, real_type_of(dtype)}};
}

Program Builder::finish(const Value& result) const {
  Program all = program_;
  all.result = result.at;
  Program needed;
  needed.result = needed.append(all);
  needed.dtype = result.type.dtype;
  return needed;
}

}  // namespace slabflow::formula
