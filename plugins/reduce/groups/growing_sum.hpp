#pragma once

#include "plugins/reduce/big_number.hpp"
#include "plugins/reduce/groups/quotient.hpp"
#include "slabflow/private/keyed.hpp"

namespace slabflow {

/// An exact sum that has only the limbs that its terms reach, so that millions of them fit in a table. It takes 2^30
/// terms or packed sums before it must be packed itself.
class GrowingSum {
 public:
  /// Adds up to 1,024 elements that lie `step` apart, but for NaN.
  template <class T>
  void add_numbers(const T* elements, Index step, Index length) {
    if constexpr (!is_float<T> && sizeof(T) < 8) {
      int64_t sum = 0;
      for (Index i = 0; i < length; ++i) sum += elements[i * step];  // NOLINT(bugprone-signed-char-misuse)
      return add(factor_of(sum));
    }
    if constexpr (is_same<T, float>) {
      if (step == 1 && length >= least_vector_length && try_in_double(elements, length)) return;
    }
    for (Index i = 0; i < length; ++i) {
      if (!is_nan(elements[i * step])) add(factor_of(elements[i * step]));
    }
  }
  void add_product(const Factor& a, const Factor& b);
  /// Adds a sum that has all the limbs of its layout.
  void add_words(SumLayout layout, const Index* words);

  /// Appends its words, and leaves it at zero.
  void pack(std::vector<Index>& words);
  /// Adds the packed sum at the start of `words`, and moves them on.
  void merge(RowWords& words);
  void clear();

  BigNumber finite_part() const;
  /// The sum, if it has a term that is not finite.
  std::optional<long double> special() const;
  /// Rounded once.
  template <class Real>
  Real rounded() const {
    const std::optional<long double> other = special();
    return other ? static_cast<Real>(*other) : finite_part().rounded<Real>();
  }
  /// Rounded once.
  template <class Real>
  Real divided_by(Index divisor) const {
    if (const std::optional<long double> other = special()) return static_cast<Real>(*other);
    return LeadingBits::of(limbs_.data(), static_cast<int>(limbs_.size()), least_exponent + first_ * limb_bits)
        .divided_by<Real>(divisor);
  }

 private:
  static constexpr int limb_bits = SumLayout::limb_bits;
  static constexpr Index least_vector_length = 3;
  /// The unit of limb 0 lies below every product of two doubles, and whole numbers begin at a limb.
  static constexpr int least_exponent = -68 * limb_bits;

  void add(const Factor& term) {
    if (term.kind != Factor::finite) return add_product(term, {});
    add_finite(term.negative, term.magnitude, term.exponent);
  }
  /// Adds the elements if their exponents show that a double holds every partial sum, and says whether it has.
  bool try_in_double(const float* elements, Index length);
  void add_finite(bool negative, uint64_t magnitude, int exponent) {
    if (magnitude == 0) return;
    const auto position = static_cast<unsigned>(exponent - least_exponent);
    int64_t* limbs = reach(static_cast<int>(position / limb_bits), 3);
    const __uint128_t shifted = __uint128_t{magnitude} << position % limb_bits;
    const int64_t sign = negative ? -1 : 1;
    for (int i = 0; i < 3; ++i) limbs[i] += sign * static_cast<uint32_t>(shifted >> (i * limb_bits));
  }
  int64_t* reach(int first, int count) {
    if (first < first_ || first + count > first_ + std::ssize(limbs_)) grow(first, count);
    return limbs_.data() + (first - first_);
  }
  void grow(int first, int count);

  int first_ = 0;
  /// A bit for each SumLayout::Word that counts terms which are not finite.
  unsigned specials_ = 0;
  std::vector<int64_t> limbs_;
};

}  // namespace slabflow
