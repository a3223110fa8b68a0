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
  std::vector<int64_t> limbs(std::max(limbs_.size(), other.limbs_.size()));
  for (size_t i = 0; i < limbs_.size(); ++i) limbs[i] = negative_ ? -limbs_[i] : limbs_[i];
  for (size_t i = 0; i < other.limbs_.size(); ++i) limbs[i] -= other.negative_ ? -other.limbs_[i] : other.limbs_[i];
  return {std::move(limbs), unit_exponent_};
}

bool BigNumber::bit(int position) const {
  return position < bit_width() && (limbs_[position / limb_bits] >> position % limb_bits & 1) != 0;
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
  Real kept = 0;
  for (int position = bit_width() - 1; position >= lowest_kept; --position) kept = 2 * kept + (bit(position) ? 1 : 0);
  if (lowest_kept > 0 && bit(lowest_kept - 1)) {
    bool rounds_up = bit(lowest_kept);
    for (int position = lowest_kept - 2; position >= 0 && !rounds_up; --position) rounds_up = bit(position);
    kept += rounds_up ? 1 : 0;
  }
  return std::ldexp(negative_ ? -kept : kept, lowest_kept + unit_exponent_);
}

template float BigNumber::rounded() const;
template double BigNumber::rounded() const;
template long double BigNumber::rounded() const;

std::optional<int64_t> BigNumber::as_int64() const {
  if (limbs_.size() > 2) return std::nullopt;
  uint64_t magnitude = 0;
  for (size_t i = 0; i < limbs_.size(); ++i) magnitude |= static_cast<uint64_t>(limbs_[i]) << (limb_bits * i);
  if (magnitude > uint64_t{highest<int64_t>} + (negative_ ? 1 : 0)) return std::nullopt;
  return static_cast<int64_t>(negative_ ? 0 - magnitude : magnitude);
}

}  // namespace slabflow
