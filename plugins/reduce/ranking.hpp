// Elements as unsigned keys that sort as they do, and percentiles as ranks among them.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

template <class T>
using RankKey = Either<sizeof(T) == 8, uint64_t, uint32_t>;

/// It has as many bits as T. -0 comes before +0, and a NaN has no particular key.
template <class T>
SLABFLOW_INLINE RankKey<T> rank_key(T x) {
  using Bits = BitsOf<T>;
  constexpr auto top = static_cast<Bits>(Bits{1} << (8 * sizeof(T) - 1));
  const auto bits = bits_as<Bits>(x);
  if constexpr (is_float<T>) return (bits & top) != 0 ? ~bits : bits | top;
  return static_cast<Bits>(is_signed<T> ? bits ^ top : bits);
}

template <class T>
SLABFLOW_INLINE T from_rank_key(uint64_t key) {
  using Bits = BitsOf<T>;
  constexpr auto top = static_cast<Bits>(Bits{1} << (8 * sizeof(T) - 1));
  const auto bits = static_cast<Bits>(key);
  if constexpr (is_float<T>) return bits_as<T>((bits & top) != 0 ? bits ^ top : ~bits);
  return bits_as<T>(static_cast<Bits>(is_signed<T> ? bits ^ top : bits));
}

enum class End { least, greatest };

/// Gives an element's claim to be the minimum or the maximum: a key of which the greatest wins, for either end. A NaN
/// has the greatest claim, or 0 if it is skipped. The only numbers that claim 0 are the far ends of integer types.
template <class T>
SLABFLOW_INLINE RankKey<T> claim_of(T x, End end, bool skip_nan) {
  if (is_nan(x)) return skip_nan ? 0 : ~RankKey<T>{0};
  return end == End::greatest ? rank_key(x) : ~rank_key(x);
}

/// For a real type, no claim and the greatest claim both give a NaN.
template <class T>
SLABFLOW_INLINE T from_claim(uint64_t claim, End end) {
  return from_rank_key<T>(end == End::greatest ? claim : ~claim);
}

/// The first element with the greatest claim. One whose words are both 0 stands for no element.
struct Claimant {
  uint64_t claim;
  uint64_t inverted_index;

  /// As in NumPy, the two zeros tie.
  template <class T>
  static SLABFLOW_INLINE Claimant of(T x, int64_t index, End end, bool skip_nan) {
    return {claim_of(x == T{0} ? T{0} : x, end, skip_nan), ~static_cast<uint64_t>(index)};
  }
  static SLABFLOW_INLINE Claimant merge(Claimant a, Claimant b) {
    return a.claim > b.claim || (a.claim == b.claim && a.inverted_index > b.inverted_index) ? a : b;
  }
};

/// Where a percentile lies among sorted values, by NumPy's linear rule.
struct Straddle {
  int64_t lower = 0;
  int64_t upper = 0;
  double weight = 0;

  SLABFLOW_INLINE Straddle(double q, int64_t count) {
    if (count == 0) return;
    const double position = static_cast<double>(count - 1) * (q / 100);
    lower = lesser(static_cast<int64_t>(position), count - 1);
    weight = position - static_cast<double>(lower);
    upper = weight > 0 && lower + 1 < count ? lower + 1 : lower;
  }

  SLABFLOW_INLINE double join(double a, double b) const {
    if (a == b) return a;
    const double gap = b - a;
    if (is_nan(gap - gap)) return a * (1 - weight) + b * weight;  // NOLINT(misc-redundant-expression): true if infinite
    return weight >= 0.5 ? b - gap * (1 - weight) : a + gap * weight;
  }
};

/// One round of the search for two ranks, digit by digit from the top of the keys.
struct DigitRound {
  /// The words of a slice's state: its NaNs, then for each rank the count of each digit.
  static constexpr int first_count_word = 1;

  int shift = 0;
  int bits = 0;
  bool first = false;

  SLABFLOW_INLINE int digits() const { return 1 << bits; }

  /// Calls count(word) for each rank whose known digits the element shares. Equal prefixes count once.
  template <class T, class Count>
  SLABFLOW_INLINE void classify(T x, RankKey<T> lower_prefix, RankKey<T> upper_prefix, Count count) const {
    const RankKey<T> upper_part = rank_key(x) >> shift;
    const auto digit = static_cast<int>(upper_part & (digits() - 1));
    if (is_nan(x)) {
      if (first) count(0);
    } else if (upper_part >> bits == lower_prefix) {
      count(first_count_word + digit);
    } else if (upper_part >> bits == upper_prefix) {
      count(first_count_word + digits() + digit);
    }
  }
};

/// What the rounds so far have found out about a slice.
struct RankSearch {
  uint64_t prefixes[2];
  int64_t ranks[2];  ///< among the elements with that prefix
  int64_t numbers;
  int64_t nans;
};

}  // namespace slabflow
