#include "plugins/reduce/groups/growing_sum.hpp"

#include <algorithm>
#include <bit>

namespace slabflow {
namespace {

/// The first word of a packed sum. Its limbs follow.
struct SumHead {
  int16_t first;
  int16_t limbs;
  uint32_t specials;
};

}  // namespace

void GrowingSum::add_product(const Factor& a, const Factor& b) {
  if (a.kind != Factor::finite || b.kind != Factor::finite)
    return slabflow::add_product({}, a, b, [&](int word, int64_t /*amount*/) { specials_ |= 1U << word; });
  const bool negative = a.negative != b.negative;
  add_finite(negative, a.magnitude * b.magnitude, a.exponent + b.exponent);
  add_finite(negative, high_half_of_product(a.magnitude, b.magnitude), a.exponent + b.exponent + 64);
}

void GrowingSum::grow(int first, int count) {
  if (limbs_.empty()) first_ = first;
  if (first < first_) limbs_.insert(limbs_.begin(), std::exchange(first_, first) - first, 0);
  limbs_.resize(std::max<size_t>(limbs_.size(), first + count - first_));
}

void GrowingSum::pack(std::vector<Index>& words) {
  // Carries go towards zero, so that a negative sum is as short as a positive one.
  constexpr int64_t base = int64_t{1} << limb_bits;
  int64_t carry = 0;
  for (int64_t& limb : limbs_) {
    limb += carry;
    carry = limb / base;
    limb %= base;
  }
  if (carry != 0) limbs_.push_back(carry);
  std::span used(limbs_);
  while (!used.empty() && used.back() == 0) used = used.first(used.size() - 1);
  while (!used.empty() && used.front() == 0) used = used.subspan(1);
  words.push_back(std::bit_cast<Index>(SumHead{static_cast<int16_t>(first_ + (used.data() - limbs_.data())),
                                               static_cast<int16_t>(used.size()), specials_}));
  words.insert(words.end(), used.begin(), used.end());
  clear();
}

void GrowingSum::merge(RowWords& words) {
  const auto head = std::bit_cast<SumHead>(take_words(words, 1)[0]);
  specials_ |= head.specials;
  if (head.limbs == 0) return;
  int64_t* limb = reach(head.first, head.limbs);
  for (const Index amount : take_words(words, head.limbs)) *limb++ += amount;
}

void GrowingSum::clear() {
  limbs_.clear();
  specials_ = 0;
}

BigNumber GrowingSum::finite_part() const {
  if (limbs_.empty()) return BigNumber(0);
  return {limbs_, least_exponent + first_ * limb_bits};
}

std::optional<long double> GrowingSum::special() const {
  const auto has = [&](SumLayout::Word word) { return (specials_ >> word & 1) != 0; };
  return special_sum(has(SumLayout::nans), has(SumLayout::positive_infinities), has(SumLayout::negative_infinities));
}

}  // namespace slabflow
