// Element types and conversions, for host code, nvcc and run-time compilation alike.
#pragma once

#ifndef __CUDACC_RTC__
#include <cmath>
#include <cstdint>
#include <cstring>
#endif

#ifdef __CUDACC__
#define SLABFLOW_INLINE __host__ __device__ __forceinline__
#else
#define SLABFLOW_INLINE inline __attribute__((always_inline))
#endif

// Declares the shared memory that a launch asks for.
#ifndef SLABFLOW_DYNAMIC_SHARED
#define SLABFLOW_DYNAMIC_SHARED(Type, name) extern __shared__ Type name[]
#endif

namespace slabflow {

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
#else
using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
#endif

/// A GPU moves both parts in one access. The host's arrays may come from callers, who align only the parts.
template <class T>
struct
#ifdef __CUDACC__
    alignas(2 * sizeof(T))
#endif
        Complex {
  T real;
  T imag;
};

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool Condition, class Then, class Else>
struct Choose {
  using Type = Then;
};
template <class Then, class Else>
struct Choose<false, Then, Else> {
  using Type = Else;
};
template <bool Condition, class Then, class Else>
using Either = typename Choose<Condition, Then, Else>::Type;

template <class T>
inline constexpr bool is_float = is_same<T, float> || is_same<T, double>;
template <class T>
inline constexpr bool is_signed = !is_same<T, bool> && T(-1) < T(0);

/// The bits of a value of T's magnitude: of the significand for floating-point types.
template <class T>
inline constexpr int digits = is_same<T, bool>     ? 1
                              : is_same<T, float>  ? 24
                              : is_same<T, double> ? 53
                                                   : 8 * int{sizeof(T)} - (is_signed<T> ? 1 : 0);

/// The limits of an integer type.
template <class T>
inline constexpr T highest = static_cast<T>(~uint64_t{0} >> (64 - digits<T>));
template <class T>
inline constexpr T lowest = is_signed<T> ? static_cast<T>(-highest<T> - 1) : T{0};

/// The unsigned integer of T's width.
template <class T>
using BitsOf =
    Either<sizeof(T) == 1, uint8_t, Either<sizeof(T) == 2, uint16_t, Either<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <class To, class From>
SLABFLOW_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
SLABFLOW_INLINE bool is_nan(T value) {
  if constexpr (is_float<T>) {
    return value != value;  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

/// The one NaN that files and checksums hold.
template <class T>
SLABFLOW_INLINE T quiet_nan() {
  if constexpr (is_same<T, float>) {
    return bits_as<float>(0x7fc00000U);
  } else {
    return bits_as<double>(uint64_t{0x7ff8} << 48);
  }
}

SLABFLOW_INLINE float round_even(float x) { return rintf(x); }
SLABFLOW_INLINE double round_even(double x) { return rint(x); }
SLABFLOW_INLINE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
SLABFLOW_INLINE double multiply_add(double a, double b, double c) { return fma(a, b, c); }

/// The conversion of a job's `dtype`: to an integer it rounds to nearest even, saturates, and takes NaN to 0.
template <class To, class From>
SLABFLOW_INLINE To convert(From x) {
  if constexpr (is_same<To, bool>) {
    return x != From{0} && !is_nan(x);
  } else if constexpr (is_float<To>) {
    return static_cast<To>(x);
  } else if constexpr (is_float<From>) {
    // Both limits are powers of two, which every floating-point type holds exactly.
    constexpr From bottom = static_cast<From>(lowest<To>);
    constexpr From past_top = static_cast<From>(highest<To> / 2 + 1) * 2;  // NOLINT(bugprone-integer-division)
    const From whole = is_nan(x) ? From{0} : round_even(x);
    return whole >= past_top ? highest<To> : static_cast<To>(whole > bottom ? whole : bottom);
  } else {
    if constexpr ((digits<To>) < digits<From>) x = x < From{highest<To>} ? x : From{highest<To>};
    if constexpr (is_signed<From> && (!is_signed<To> || (digits<To>) < digits<From>)) {
      x = x > static_cast<From>(lowest<To>) ? x : static_cast<From>(lowest<To>);
    }
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

/// a + b, where only 64-bit integers can wrap around.
template <class T>
SLABFLOW_INLINE T wrapping_add(T a, T b) {
  if constexpr (is_float<T>) {
    return a + b;
  } else {
    return static_cast<T>(static_cast<BitsOf<T>>(a) + static_cast<BitsOf<T>>(b));
  }
}

/// The signed integer that sorts as T does, with -0 before +0. A NaN lands beyond the infinity of its sign.
template <class T>
using OrderKey = Either<(sizeof(T) < 4 || (sizeof(T) == 4 && is_signed<T>)), int32_t, int64_t>;

template <class T>
SLABFLOW_INLINE OrderKey<T> order_key(T x) {
  using Key = OrderKey<T>;
  if constexpr (is_float<T>) {
    const Key bits = bits_as<Key>(x);
    return bits ^ ((bits >> digits<Key>)&highest<Key>);
  } else if constexpr (is_same<T, uint64_t>) {
    return static_cast<Key>(x) ^ lowest<Key>;
  } else {
    return x;  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <class T>
SLABFLOW_INLINE T from_order_key(OrderKey<T> key) {
  using Key = OrderKey<T>;
  if constexpr (is_float<T>) {
    return bits_as<T>(static_cast<Key>(key ^ ((key >> digits<Key>)&highest<Key>)));
  } else if constexpr (is_same<T, uint64_t>) {
    return static_cast<T>(key ^ lowest<Key>);
  } else {
    return static_cast<T>(key);
  }
}

/// The lesser or greater of two values: NaN if either is, and -0 before +0.
template <class T>
SLABFLOW_INLINE T lesser(T a, T b) {
  if constexpr (is_float<T>) {
    const T pick = order_key(a) < order_key(b) ? a : b;
    return is_nan(a) || is_nan(b) ? quiet_nan<T>() : pick;
  } else {
    return a < b ? a : b;
  }
}

template <class T>
SLABFLOW_INLINE T greater(T a, T b) {
  if constexpr (is_float<T>) {
    const T pick = order_key(a) > order_key(b) ? a : b;
    return is_nan(a) || is_nan(b) ? quiet_nan<T>() : pick;
  } else {
    return a > b ? a : b;
  }
}

/// The finaliser of SplitMix64.
SLABFLOW_INLINE uint64_t mix_bits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}
inline constexpr uint64_t golden_gamma = 0x9e3779b97f4a7c15ULL;

}  // namespace slabflow
