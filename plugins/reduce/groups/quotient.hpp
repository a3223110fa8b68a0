// The last step of a group's sum or mean, which both back ends take alike.
#pragma once

#include "plugins/reduce/exact_sum.hpp"

namespace slabflow {

/// The highest four limbs of an exact sum.
struct LeadingBits {
  __uint128_t bits = 0;
  int exponent = 0;
  bool negative = false;
  bool has_more = false;  ///< some lower bit is set

  /// Limbs may have any sign. Limb i is worth 2^(unit_exponent + 32 i).
  static SLABFLOW_INLINE LeadingBits of(const int64_t* limbs, int count, int unit_exponent) {
    int64_t carry = 0;
    for (int i = 0; i < count; ++i) carry = (carry + limbs[i]) >> SumLayout::limb_bits;
    LeadingBits leading{0, 0, carry < 0};
    LeadingBits window = leading;
    carry = 0;
    for (int i = 0; i <= count; ++i) {
      if (i < count) carry += leading.negative ? -limbs[i] : limbs[i];
      const auto limb = static_cast<uint32_t>(carry);
      carry >>= SumLayout::limb_bits;
      window.has_more = window.has_more || static_cast<uint32_t>(window.bits) != 0;
      window.bits = window.bits >> SumLayout::limb_bits | __uint128_t{limb} << 3 * SumLayout::limb_bits;
      window.exponent = unit_exponent + (i - 3) * SumLayout::limb_bits;
      if (limb != 0) leading = window;
    }
    return leading;
  }

  /// Rounded once, to nearest even, if the divisor is below 2^42.
  template <class Real>
  SLABFLOW_INLINE Real divided_by(uint64_t divisor) const {
    if (bits == 0) return 0;
    const __uint128_t quotient = bits / divisor;
    int width = 0;
    for (int step = 64; step > 0; step /= 2) width += quotient >> width >> step != 0 ? step : 0;
    ++width;
    const int dropped = greater(greater(width - digits<Real>, bit_range<Real>().low - exponent), 1);
    const __uint128_t halves = dropped > width ? 0 : quotient >> (dropped - 1);
    const bool is_inexact =
        has_more || quotient * divisor != bits || (halves != 0 && halves << (dropped - 1) != quotient);
    auto kept = static_cast<uint64_t>(halves >> 1);
    if ((halves & 1) != 0 && (is_inexact || (kept & 1) != 0)) ++kept;
    const auto magnitude = static_cast<Real>(ldexp(static_cast<double>(kept), exponent + dropped));
    return negative ? -magnitude : magnitude;
  }
};

/// The mean index along an axis, from the sum of the indices.
template <class Whole>
SLABFLOW_INLINE double centroid_of(Whole moment, int64_t area) {
  return static_cast<double>(moment) / static_cast<double>(area);
}

}  // namespace slabflow
