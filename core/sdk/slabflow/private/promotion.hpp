// The typing rules of arithmetic, which formulas and the operation `add` share.
#pragma once

#include <algorithm>
#include <optional>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// The closed range of values that an integer may take. A long double holds every 64-bit integer.
struct IntegerRange {
  long double low = 0;
  long double high = 0;
  bool holds(const IntegerRange& other) const { return low <= other.low && other.high <= high; }
};

/// A bool counts as uint8.
inline IntegerRange range_of(DType dtype) {
  return with_type(dtype == SLABFLOW_BOOL ? SLABFLOW_UINT8 : dtype, [](auto zero) -> IntegerRange {
    using T = decltype(zero);
    if constexpr (is_float<T>) {
      throw std::logic_error("a real type has no integer range");
    } else {
      return {static_cast<long double>(lowest<T>), static_cast<long double>(highest<T>)};
    }
  });
}

inline DType smallest_signed_type(const IntegerRange& range) {
  for (const DType dtype : {SLABFLOW_INT8, SLABFLOW_INT16, SLABFLOW_INT32}) {
    if (range_of(dtype).holds(range)) return dtype;
  }
  return SLABFLOW_INT64;
}

inline std::optional<DType> smallest_type(const IntegerRange& range) {
  for (const DType dtype : {SLABFLOW_UINT8, SLABFLOW_INT8, SLABFLOW_UINT16, SLABFLOW_INT16, SLABFLOW_UINT32,
                            SLABFLOW_INT32, SLABFLOW_UINT64, SLABFLOW_INT64}) {
    if (range_of(dtype).holds(range)) return dtype;
  }
  return std::nullopt;
}

/// The type of an operand. One that comes from no array has no real type of its own, and yields to those it meets.
struct NumberType {
  DType dtype = SLABFLOW_FLOAT64;
  std::optional<DType> real;

  static NumberType of_scalar(DType dtype) {
    if (is_real(dtype)) return {SLABFLOW_FLOAT64, {}};
    if (is_complex(dtype)) return {SLABFLOW_COMPLEX128, {}};
    return {dtype == SLABFLOW_BOOL || dtype == SLABFLOW_UINT64 ? dtype : SLABFLOW_INT64, {}};
  }
};

inline std::optional<DType> widest_real(std::optional<DType> a, std::optional<DType> b) {
  if (!a || !b) return a ? a : b;
  return bytes_of(*a) >= bytes_of(*b) ? a : b;
}

/// The type of an operation on `a` and `b` whose result is not a whole number.
inline NumberType real_result(const NumberType& a, const NumberType& b) {
  const std::optional<DType> real = widest_real(a.real, b.real);
  return {real.value_or(SLABFLOW_FLOAT64), real};
}

/// The type of an operation on integers `a` and `b` whose results lie in `range`.
inline NumberType exact_result(const NumberType& a, const NumberType& b, const IntegerRange& range) {
  const std::optional<DType> real = widest_real(a.real, b.real);
  return {real ? smallest_signed_type(range) : SLABFLOW_INT64, real};
}

inline IntegerRange range_of_sum(const IntegerRange& a, const IntegerRange& b) {
  return {a.low + b.low, a.high + b.high};
}

inline NumberType type_of_sum(const NumberType& a, const NumberType& b) {
  if (is_real(a.dtype) || is_real(b.dtype)) return real_result(a, b);
  return exact_result(a, b, range_of_sum(range_of(a.dtype), range_of(b.dtype)));
}

}  // namespace slabflow
