#pragma once

#include <optional>
#include <vector>

#include "plugins/reduce/exact_sum.hpp"

namespace slabflow {

/// A binary number of any length, for the last step of an exact sum.
class BigNumber {
 public:
  /// The finite part of a sum.
  BigNumber(SumLayout layout, const int64_t* words);
  explicit BigNumber(int64_t whole) : BigNumber({whole}, 0) {}

  BigNumber operator*(const BigNumber& other) const;
  /// Both have the same unit.
  BigNumber operator-(const BigNumber& other) const;

  /// Rounded once, to nearest even. A long double's range holds every sum.
  template <class Real>
  Real rounded() const;
  /// For a whole number. Nothing if it does not fit.
  std::optional<int64_t> as_int64() const;

 private:
  /// Limbs may have any sign and size.
  BigNumber(std::vector<int64_t> limbs, int unit_exponent);
  bool bit(int position) const;
  int bit_width() const;

  std::vector<int64_t> limbs_;  ///< of the magnitude, each below 2^32, and the last not zero
  int unit_exponent_;
  bool negative_ = false;
};

}  // namespace slabflow
