// What each instruction of a formula does to one element, on the CPU and the GPU alike.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow::formula::math {

#ifndef __CUDACC_RTC__
using std::copysign, std::fabs, std::floor, std::fmod, std::pow;
#endif

template <class T>
SLABFLOW_INLINE T add(T a, T b) {
  return wrapping_add(a, b);
}

template <class T>
SLABFLOW_INLINE T subtract(T a, T b) {
  using Word = Either<is_float<T>, T, BitsOf<T>>;
  return static_cast<T>(static_cast<Word>(a) - static_cast<Word>(b));
}

template <class T>
SLABFLOW_INLINE T multiply(T a, T b) {
  using Word = Either<is_float<T>, T, BitsOf<T>>;
  return static_cast<T>(static_cast<Word>(a) * static_cast<Word>(b));
}

template <class T>
SLABFLOW_INLINE T divide(T a, T b) {
  return a / b;
}

template <class T>
SLABFLOW_INLINE T negate(T a) {
  if constexpr (is_float<T>) {
    return -a;
  } else {
    return subtract(T{0}, a);
  }
}

template <class T>
SLABFLOW_INLINE bool is_negative(T a) {
  if constexpr (is_signed<T>) {
    return a < 0;
  } else {
    return false;
  }
}

template <class T>
SLABFLOW_INLINE T absolute(T a) {
  if constexpr (is_float<T>) {
    return fabs(a);
  } else {
    return is_negative(a) ? negate(a) : a;
  }
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

/// Python's rule: the quotient rounds down, and the remainder has the divisor's sign. Integers over zero give 0.
template <class A, class B>
SLABFLOW_INLINE auto divide_down(A a, B b) {
  if constexpr (is_float<A>) {
    A remainder = fmod(a, b);
    if (b == 0) return Division<A>{a / b, remainder};
    A quotient = (a - remainder) / b;
    if (remainder != 0 && (b < 0) != (remainder < 0)) {
      remainder += b;
      quotient -= 1;
    }
    const A whole = floor(quotient) + (quotient - floor(quotient) > A{0.5} ? A{1} : A{0});
    return Division<A>{quotient != 0 ? whole : copysign(A{0}, a / b), remainder != 0 ? remainder : copysign(A{0}, b)};
  } else {
    // By magnitudes, which also serves uint64 against int64.
    using Word = BitsOf<A>;
    using Result = Either<sizeof(A) == 4, int32_t, int64_t>;
    const auto dividend = static_cast<Word>(absolute(a));
    const auto divisor = static_cast<Word>(absolute(b));
    if (divisor == 0) return Division<Result>{0, 0};
    Word quotient = dividend / divisor;
    Word remainder = dividend % divisor;
    if (is_negative(a) != is_negative(b)) {
      quotient = remainder != 0 ? ~quotient : negate(quotient);
      remainder = remainder != 0 ? divisor - remainder : 0;
    }
    return Division<Result>{static_cast<Result>(quotient),
                            static_cast<Result>(is_negative(b) ? negate(remainder) : remainder)};
  }
}

template <class A, class B>
SLABFLOW_INLINE auto floor_divide(A a, B b) {
  return divide_down(a, b).quotient;
}

template <class A, class B>
SLABFLOW_INLINE auto modulo(A a, B b) {
  return divide_down(a, b).remainder;
}

template <class T>
SLABFLOW_INLINE T power(T a, T b) {
  return b == 2 ? a * a : pow(a, b);
}

/// The sign of a - b from the exact values, or NaN, for a 64-bit integer and a type that does not hold it.
template <class A, class B>
SLABFLOW_INLINE double order(A a, B b) {
  if constexpr (is_float<B>) {
    const auto rounded = static_cast<double>(a);
    if (rounded != b) return rounded - b;
    if (b >= static_cast<double>(highest<A>)) return -1;  // the limit itself rounds up, past every A
    return a < static_cast<A>(b) ? -1 : (a > static_cast<A>(b) ? 1 : 0);
  } else {
    if (is_negative(a)) return -1;
    return static_cast<B>(a) < b ? -1 : (static_cast<B>(a) > b ? 1 : 0);
  }
}

template <class T>
SLABFLOW_INLINE int32_t less(T a, T b) {
  return a < b ? 1 : 0;
}

template <class T>
SLABFLOW_INLINE int32_t less_equal(T a, T b) {
  return a <= b ? 1 : 0;
}

template <class T>
SLABFLOW_INLINE int32_t equal(T a, T b) {
  return a == b ? 1 : 0;
}

template <class T>
SLABFLOW_INLINE int32_t not_equal(T a, T b) {
  return a != b ? 1 : 0;
}

template <class T>
SLABFLOW_INLINE T where(int32_t condition, T a, T b) {
  return condition != 0 ? a : b;
}

template <class T>
SLABFLOW_INLINE T real_part(Complex<T> z) {
  return z.real;
}

template <class T>
SLABFLOW_INLINE T imag_part(Complex<T> z) {
  return z.imag;
}

template <class T>
SLABFLOW_INLINE Complex<T> make_complex(T real, T imag) {
  return {real, imag};
}

SLABFLOW_INLINE int64_t wrap_to_signed(uint64_t a) { return static_cast<int64_t>(a); }

/// The top 24 bits of SplitMix64's output number `index`, in the stream that the mixed seed starts.
SLABFLOW_INLINE float uniform_random(int64_t seed, int64_t index) {
  const uint64_t state = mix_bits(static_cast<uint64_t>(seed)) + (static_cast<uint64_t>(index) + 1) * golden_gamma;
  return static_cast<float>(static_cast<int32_t>(mix_bits(state) >> 40)) * 0x1p-24F;
}

}  // namespace slabflow::formula::math
