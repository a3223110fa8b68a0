#include "plugins/reduce/groups/growing_sum.hpp"

#include <algorithm>
#include <bit>
#include "slabflow/private/simd.hpp"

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

void GrowingSum::add_words(SumLayout layout, const Index* words) {
  for (int word = 0; word < SumLayout::first_limb; ++word) specials_ |= words[word] != 0 ? 1U << word : 0;
  for (int limb = 0; limb < layout.limbs; ++limb) {
    const Factor amount = factor_of(words[SumLayout::first_limb + limb]);
    add_finite(amount.negative, amount.magnitude, layout.low + limb * limb_bits);
  }
}

bool GrowingSum::try_in_double(const float* elements, Index length) {
  double sum = 0;
  bool is_exact = false;
  vectorized([=, &sum, &is_exact] {
    constexpr int fraction_bits = digits<float> - 1;
    double total = 0;
    uint32_t least = highest<uint32_t>;
    uint32_t greatest = 0;
#pragma omp simd reduction(+ : total) reduction(min : least) reduction(max : greatest)
    for (Index i = 0; i < length; ++i) {
      const uint32_t magnitude = bits_as<uint32_t>(elements[i]) & highest<int32_t>;
      total += elements[i];
      // A zero wraps around, and so is never the least.
      least = lesser(least, magnitude - 1);
      greatest = greater(greatest, magnitude);
    }
    const int span = static_cast<int>(greatest >> fraction_bits) - static_cast<int>(least >> fraction_bits);
    sum = total;
    is_exact = std::isfinite(total) &&
               span + digits<float> + static_cast<int>(std::bit_width(static_cast<uint64_t>(length))) <= digits<double>;
  });
  if (is_exact) add(factor_of(sum));
  return is_exact;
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
