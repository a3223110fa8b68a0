#pragma once

#include <optional>
#include <vector>

#include "plugins/reduce/exact_sum.hpp"
#include "slabflow/dtype.hpp"

namespace slabflow {

inline BitRange bit_range_of(DType dtype) {
  return with_type(dtype, [](auto zero) { return bit_range<decltype(zero)>(); });
}

/// A binary number of any length, for the last step of an exact sum.
class BigNumber {
 public:
  /// The finite part of a sum.
  BigNumber(SumLayout layout, const int64_t* words);
  explicit BigNumber(int64_t whole) : BigNumber({whole}, 0) {}
  /// Limbs may have any sign and size. Limb i is worth 2^(unit_exponent + 32 i).
  BigNumber(std::vector<int64_t> limbs, int unit_exponent);

  BigNumber operator*(const BigNumber& other) const;
  /// The units of the two numbers must differ by whole limbs.
  BigNumber operator-(const BigNumber& other) const;

  /// Rounded once, to nearest even. A long double's range holds every sum.
  template <class Real>
  Real rounded() const;
  /// Converts a whole number, and gives nothing if it does not fit.
  std::optional<int64_t> as_int64() const;

 private:
  /// At least 96 bits of the magnitude, from this position upwards.
  __uint128_t bits_from(int position) const;
  bool has_bits_below(int position) const;
  int bit_width() const;

  std::vector<int64_t> limbs_;  ///< of the magnitude, each below 2^32, and the last not zero
  int unit_exponent_;
  bool negative_ = false;
};

/// Computes the variance from the exact sums of `count` numbers and of their squares.
long double variance_of(int64_t count, const BigNumber& sum, const BigNumber& squares, double ddof);

/// The value of a sum that has terms of these kinds, or nothing if all are finite.
std::optional<long double> special_sum(bool has_nan, bool has_positive_infinity, bool has_negative_infinity);

}  // namespace slabflow
