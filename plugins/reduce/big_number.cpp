#include "plugins/reduce/big_number.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace slabflow {
namespace {

constexpr int limb_bits = SumLayout::limb_bits;

/// Leaves the sign in the last limb alone.
void propagate_carries(std::vector<int64_t>& limbs) {
  for (size_t i = 0; i + 1 < limbs.size(); ++i) {
    limbs[i + 1] += limbs[i] >> limb_bits;
    limbs[i] &= SumLayout::limb_mask;
  }
}

}  // namespace

BigNumber::BigNumber(SumLayout layout, const int64_t* words)
    : BigNumber(std::vector(words + SumLayout::first_limb, words + layout.words()), layout.low) {}

BigNumber::BigNumber(std::vector<int64_t> limbs, int unit_exponent)
    : limbs_(std::move(limbs)), unit_exponent_(unit_exponent) {
  limbs_.push_back(0);
  propagate_carries(limbs_);
  negative_ = limbs_.back() < 0;
  for (int64_t& limb : limbs_) limb = negative_ ? -limb : limb;
  propagate_carries(limbs_);
  while (!limbs_.empty() && limbs_.back() == 0) limbs_.pop_back();
}

BigNumber BigNumber::operator*(const BigNumber& other) const {
  std::vector<int64_t> limbs(limbs_.size() + other.limbs_.size());
  const int64_t sign = negative_ == other.negative_ ? 1 : -1;
  for (size_t i = 0; i < limbs_.size(); ++i) {
    for (size_t j = 0; limbs_[i] != 0 && j < other.limbs_.size(); ++j) {
      const uint64_t product = static_cast<uint64_t>(limbs_[i]) * static_cast<uint64_t>(other.limbs_[j]);
      limbs[i + j] += sign * static_cast<int64_t>(product & SumLayout::limb_mask);
      limbs[i + j + 1] += sign * static_cast<int64_t>(product >> limb_bits);
    }
  }
  return {std::move(limbs), unit_exponent_ + other.unit_exponent_};
}

BigNumber BigNumber::operator-(const BigNumber& other) const {
  const int unit_exponent = std::min(unit_exponent_, other.unit_exponent_);
  std::vector<int64_t> limbs;
  for (const auto& [number, is_taken_away] : {std::pair(this, negative_), std::pair(&other, !other.negative_)}) {
    size_t position = (number->unit_exponent_ - unit_exponent) / limb_bits;
    limbs.resize(std::max(limbs.size(), position + number->limbs_.size()));
    for (const int64_t limb : number->limbs_) limbs[position++] += is_taken_away ? -limb : limb;
  }
  return {std::move(limbs), unit_exponent};
}

__uint128_t BigNumber::bits_from(int position) const {
  __uint128_t bits = 0;
  for (int limb = position / limb_bits + 3; limb >= position / limb_bits; --limb)
    bits = bits << limb_bits | (limb < std::ssize(limbs_) ? limbs_[limb] : 0);
  return bits >> position % limb_bits;
}

bool BigNumber::has_bits_below(int position) const {
  const int whole_limbs = position / limb_bits;
  return (limbs_[whole_limbs] & ((int64_t{1} << position % limb_bits) - 1)) != 0 ||
         std::count(limbs_.begin(), limbs_.begin() + whole_limbs, 0) < whole_limbs;
}

int BigNumber::bit_width() const {
  if (limbs_.empty()) return 0;
  return static_cast<int>((limbs_.size() - 1) * limb_bits + std::bit_width(static_cast<uint64_t>(limbs_.back())));
}

template <class Real>
Real BigNumber::rounded() const {
  using Limits = std::numeric_limits<Real>;
  // The lowest bit that the result keeps. Subnormal numbers keep fewer.
  const int lowest_kept =
      std::max({0, bit_width() - Limits::digits, Limits::min_exponent - Limits::digits - unit_exponent_});
  __uint128_t kept = bits_from(lowest_kept);
  if (lowest_kept > 0 && (bits_from(lowest_kept - 1) & 1) != 0 && ((kept & 1) != 0 || has_bits_below(lowest_kept - 1)))
    ++kept;
  const auto magnitude = static_cast<Real>(kept);
  return std::ldexp(negative_ ? -magnitude : magnitude, lowest_kept + unit_exponent_);
}

template float BigNumber::rounded() const;
template double BigNumber::rounded() const;
template long double BigNumber::rounded() const;

std::optional<int64_t> BigNumber::as_int64() const {
  if (limbs_.empty()) return 0;
  if (bit_width() + unit_exponent_ > 64) return std::nullopt;
  const auto magnitude = static_cast<uint64_t>(bits_from(0) << unit_exponent_);
  if (magnitude > uint64_t{highest<int64_t>} + (negative_ ? 1 : 0)) return std::nullopt;
  return static_cast<int64_t>(negative_ ? 0 - magnitude : magnitude);
}

long double variance_of(int64_t count, const BigNumber& sum, const BigNumber& squares, double ddof) {
  const auto real_count = static_cast<long double>(count);
  const BigNumber spread = BigNumber(count) * squares - sum * sum;
  return spread.rounded<long double>() / (real_count * std::max(real_count - ddof, 0.0L));
}

std::optional<long double> special_sum(bool has_nan, bool has_positive_infinity, bool has_negative_infinity) {
  if (has_nan || (has_positive_infinity && has_negative_infinity)) return quiet_nan<double>();
  if (has_positive_infinity || has_negative_infinity) return has_positive_infinity ? HUGE_VALL : -HUGE_VALL;
  return std::nullopt;
}

}  // namespace slabflow
