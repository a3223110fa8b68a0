// A sum of products that is never rounded: a fixed-point number in limbs that add up in any order.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

/// Stands for the second factor in a plain sum.
struct One {};

/// Every finite value of a type is a multiple of 2^low, and below 2^high in magnitude.
struct BitRange {
  int low;
  int high;
};

template <class T>
SLABFLOW_INLINE constexpr BitRange bit_range() {
  if constexpr (is_same<T, One>) {
    return {0, 0};
  } else if constexpr (is_float<T>) {
    return is_same<T, float> ? BitRange{-149, 128} : BitRange{-1074, 1024};
  } else {
    return {0, digits<T> + 1};
  }
}

/// The words of a sum count the terms that are not finite, and then hold its limbs. Limb i is worth 2^(low + 32 i).
/// A limb is a whole int64, so that carries can wait.
struct SumLayout {
  enum Word { nans, positive_infinities, negative_infinities, first_limb };
  static constexpr int limb_bits = 32;
  static constexpr int64_t limb_mask = 0xffffffff;
  /// A state's limbs stay near this or below, so that millions of states can be added.
  static constexpr int64_t carry_at = int64_t{1} << 40;

  int low = 0;
  int limbs = 0;

  /// Gives the layout for a sum of products, with room for 2^64 terms.
  static SLABFLOW_INLINE constexpr SumLayout of_product(BitRange a, BitRange b) {
    return {a.low + b.low, (a.high + b.high - a.low - b.low + 64) / limb_bits + 3};
  }
  SLABFLOW_INLINE constexpr int words() const { return first_limb + limbs; }
};

/// The words of a slice's state: the number of NaNs left out, the sum of the terms, and the sum of their squares.
inline constexpr int skipped_word = 0;
inline constexpr int first_sum_word = 1;

/// ±magnitude × 2^exponent, or something that is not finite.
struct Factor {
  enum Kind { finite, infinite, not_a_number };
  uint64_t magnitude = 1;
  int exponent = 0;
  bool negative = false;
  Kind kind = finite;
};

template <class T>
SLABFLOW_INLINE Factor factor_of(T x) {
  if constexpr (is_same<T, One>) {
    return {};
  } else if constexpr (is_float<T>) {
    const auto bits = bits_as<uint64_t>(static_cast<double>(x));
    const auto biased = static_cast<int>(bits >> 52 & 0x7ff);
    const uint64_t fraction = bits & ((uint64_t{1} << 52) - 1);
    if (biased == 0x7ff) return {1, 0, bits >> 63 != 0, fraction == 0 ? Factor::infinite : Factor::not_a_number};
    if (biased == 0) return {fraction, -1074, bits >> 63 != 0};
    return {fraction | uint64_t{1} << 52, biased - 1075, bits >> 63 != 0};
  } else if constexpr (is_signed<T>) {
    const auto bits = static_cast<uint64_t>(int64_t{x});
    return {x < 0 ? 0 - bits : bits, 0, x < 0};
  } else {
    return {x};
  }
}

/// Whether a double has the value x for certain.
template <class T>
SLABFLOW_INLINE bool fits_double(T x) {
  if constexpr (is_same<T, int64_t> || is_same<T, uint64_t>) {
    return factor_of(x).magnitude >> digits<double> == 0;
  } else {
    return true;
  }
}

/// Adds a multiple of 2^layout.low to a sum, through add(word, amount).
template <class Add>
SLABFLOW_INLINE void add_finite(SumLayout layout, bool negative, uint64_t magnitude, int exponent, Add add) {
  if (magnitude == 0) return;
  int position = exponent - layout.low;
  if (position < 0) {
    magnitude >>= -position;
    position = 0;
  }
  // Unsigned division is one shift.
  const auto lowest_word =
      static_cast<int>(SumLayout::first_limb + static_cast<unsigned>(position) / SumLayout::limb_bits);
  const unsigned shift = static_cast<unsigned>(position) % SumLayout::limb_bits;
  const auto add_part = [&](int limb, uint64_t part) {
    const auto amount = static_cast<uint32_t>(part);
    if (amount != 0) add(lowest_word + limb, negative ? -int64_t{amount} : int64_t{amount});
  };
  const uint64_t upper = magnitude >> (SumLayout::limb_bits - shift);
  add_part(0, magnitude << shift);
  add_part(1, upper);
  add_part(2, upper >> SumLayout::limb_bits);
}

SLABFLOW_INLINE uint64_t high_half_of_product(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
#endif
}

/// The slow way, which takes any two numbers.
template <class Add>
SLABFLOW_INLINE void add_product(SumLayout layout, Factor a, Factor b, Add add) {
  const bool negative = a.negative != b.negative;
  if (a.kind != Factor::finite || b.kind != Factor::finite) {
    const bool undefined =
        a.kind == Factor::not_a_number || b.kind == Factor::not_a_number || a.magnitude == 0 || b.magnitude == 0;
    return add(
        undefined ? SumLayout::nans : (negative ? SumLayout::negative_infinities : SumLayout::positive_infinities), 1);
  }
  add_finite(layout, negative, a.magnitude * b.magnitude, a.exponent + b.exponent, add);
  add_finite(layout, negative, high_half_of_product(a.magnitude, b.magnitude), a.exponent + b.exponent + 64, add);
}

// The fast way adds a term to 1.5 × 2^52 units and takes that away again, which splits it into whole units and a rest,
// both exact. It serves products in this range, whose rounding error a fused multiply-add gives exactly.
inline constexpr int least_fast_exponent = -960;
inline constexpr int greatest_fast_exponent = 1000;
/// The bits that one such split may take. 512 such parts add up within an int64.
inline constexpr int peel_bits = 51;

/// A double whose upper 32 bits, less the sign, are these or fewer is below 2 to this power. The least subnormal
/// numbers get an exponent of their own, so that a split of them leaves nothing.
SLABFLOW_INLINE int exponent_above(int upper_word) { return upper_word < 1 << 19 ? -1023 : (upper_word >> 20) - 1022; }

SLABFLOW_INLINE double power_of_two(int exponent) { return bits_as<double>(int64_t{exponent + 1023} << 52); }

/// Within 2^51 units of it, doubles are one unit of 2^unit_exponent apart.
SLABFLOW_INLINE double anchor_for(int unit_exponent) { return 1.5 * power_of_two(unit_exponent + 52); }

}  // namespace slabflow
