// Reductions of one whole slice, on the CPU and the GPU alike.
//
// A fold sees every element through add(), in one or more passes, until next_pass() says no. Several copies may share
// a pass, if all are given the merge of their parts at its end.
#pragma once

#include "plugins/reduce/ranking.hpp"

namespace slabflow {

enum class Fold {
  sum,
  whole_sum,
  mean,
  var,
  std,
  norm,
  least,
  greatest,
  percentile,
  place_of_least,
  place_of_greatest
};

/// Gives the result for a group with no elements. It becomes 0 in an integer type.
SLABFLOW_INLINE double empty_result(Fold fold) { return fold == Fold::sum ? 0 : quiet_nan<double>(); }

struct FoldOptions {
  Fold fold = Fold::sum;
  bool skip_nan = false;
  double number = 0;  ///< ddof, or q
};

struct Totals {
  double count = 0;
  double sum = 0;
  double squares = 0;

  static SLABFLOW_INLINE Totals merge(Totals a, Totals b) {
    return {a.count + b.count, a.sum + b.sum, a.squares + b.squares};
  }
};

/// sum and mean.
template <class T>
struct RealSumFold {
  Totals part;

  SLABFLOW_INLINE void add(const FoldOptions& options, T x) {
    const bool skipped = options.skip_nan && is_nan(x);
    part.count += skipped ? 0 : 1;
    part.sum += skipped ? 0 : static_cast<double>(x);
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& /*options*/) { return false; }
  SLABFLOW_INLINE double result(const FoldOptions& options) const {
    return options.fold == Fold::mean ? part.sum / part.count : part.sum;
  }
};

template <class T>
struct WholeSumFold {
  /// The sums of the upper and the lower 32 bits.
  struct Part {
    int64_t upper = 0;
    int64_t lower = 0;
    static SLABFLOW_INLINE Part merge(Part a, Part b) { return {a.upper + b.upper, a.lower + b.lower}; }
  } part;

  SLABFLOW_INLINE void add(const FoldOptions& /*options*/, T x) {
    if constexpr (sizeof(T) == 8) {
      part.upper += static_cast<int64_t>(x >> 32);
      part.lower += static_cast<int64_t>(x & 0xffffffff);
    } else {
      part.lower += x;  // NOLINT(bugprone-signed-char-misuse)
    }
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& /*options*/) { return false; }
  SLABFLOW_INLINE bool has_failed() const {
    const int64_t upper = part.upper + (part.lower >> 32);
    return upper < lowest<int32_t> || upper > highest<int32_t>;
  }
  SLABFLOW_INLINE int64_t result(const FoldOptions& /*options*/) const {
    return wrapping_add(part.upper << 32, part.lower);
  }
};

/// var and std: the second pass adds deviations from the mean of the first.
template <class T>
struct SpreadFold {
  Totals part;
  double centre = 0;
  bool centred = false;

  SLABFLOW_INLINE void add(const FoldOptions& options, T x) {
    const bool skipped = options.skip_nan && is_nan(x);
    const double deviation = skipped ? 0 : static_cast<double>(x) - centre;
    part = Totals::merge(part, {skipped ? 0.0 : 1.0, deviation, deviation * deviation});
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& /*options*/) {
    if (centred) return false;
    centre = part.sum / part.count;
    part = {};
    return centred = true;
  }
  SLABFLOW_INLINE double result(const FoldOptions& options) const {
    const double spread = greater(part.squares - part.sum * part.sum / part.count, 0.0);
    const double variance = spread / greater(part.count - options.number, 0.0);
    return options.fold == Fold::var ? variance : sqrt(variance);
  }
};

/// A sum of squares that has left the comfortable range is made again, scaled by a power of two.
template <class T>
struct NormFold {
  Totals part;
  double scale = 1;

  SLABFLOW_INLINE void add(const FoldOptions& options, T x) {
    const double scaled = options.skip_nan && is_nan(x) ? 0 : static_cast<double>(x) * scale;
    part.squares += scaled * scaled;
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& /*options*/) {
    if (!is_same<T, double> || scale != 1 || !(part.squares < 0x1p-900 || part.squares > 0x1p1000)) return false;
    scale = part.squares < 1 ? 0x1p600 : 0x1p-600;
    part = {};
    return true;
  }
  SLABFLOW_INLINE double result(const FoldOptions& /*options*/) const { return sqrt(part.squares) / scale; }
};

template <class T>
struct ExtremeFold {
  struct Part {
    RankKey<T> claim = 0;
    static SLABFLOW_INLINE Part merge(Part a, Part b) { return {greater(a.claim, b.claim)}; }
  } part;

  static SLABFLOW_INLINE End end_of(const FoldOptions& options) {
    return options.fold == Fold::least ? End::least : End::greatest;
  }
  SLABFLOW_INLINE void add(const FoldOptions& options, T x) {
    part.claim = greater(part.claim, claim_of(x, end_of(options), options.skip_nan));
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& /*options*/) { return false; }
  SLABFLOW_INLINE T result(const FoldOptions& options) const { return from_claim<T>(part.claim, end_of(options)); }
};

template <class T>
struct PlaceFold {
  Claimant part{};
  int64_t next = 0;  ///< the index of the next element, which a copy that skips elements must set

  SLABFLOW_INLINE void add(const FoldOptions& options, T x) {
    part = Claimant::merge(
        part,
        Claimant::of(x, next++, options.fold == Fold::place_of_least ? End::least : End::greatest, options.skip_nan));
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& /*options*/) { return false; }
  SLABFLOW_INLINE bool has_failed() const { return is_float<T> && part.claim == 0; }
  SLABFLOW_INLINE int64_t result(const FoldOptions& /*options*/) const {
    return static_cast<int64_t>(~part.inverted_index);
  }
};

/// Finds the keys of both ranks bit by bit, which needs no memory. The first pass only counts.
template <class T>
struct PercentileFold {
  struct Part {
    uint32_t below[2]{};
    uint32_t nans = 0;
    static SLABFLOW_INLINE Part merge(Part a, Part b) {
      return {{a.below[0] + b.below[0], a.below[1] + b.below[1]}, a.nans + b.nans};
    }
  } part;
  /// The greatest key that each rank can have if the bit in question is clear.
  RankKey<T> ceilings[2]{highest<BitsOf<T>>, highest<BitsOf<T>>};
  RankKey<T> bit = 0;
  Straddle straddle{0, 0};
  bool undefined = false;

  SLABFLOW_INLINE void add(const FoldOptions& /*options*/, T x) {
    part.nans += is_nan(x) ? 1 : 0;
    for (int i = 0; i < 2; ++i) part.below[i] += !is_nan(x) && rank_key(x) <= ceilings[i] ? 1 : 0;
  }
  SLABFLOW_INLINE bool next_pass(const FoldOptions& options) {
    if (bit == 0) {
      straddle = {options.number, part.below[0]};
      undefined = part.below[0] == 0 || (part.nans > 0 && !options.skip_nan);
    }
    if (part.below[0] <= straddle.lower) ceilings[0] |= bit;
    if (part.below[1] <= straddle.upper) ceilings[1] |= bit;
    bit = bit == 0 ? RankKey<T>{1} << (8 * sizeof(T) - 1) : bit >> 1;
    for (RankKey<T>& ceiling : ceilings) ceiling &= ~bit;
    part = {};
    return bit != 0 && !undefined;
  }
  SLABFLOW_INLINE double result(const FoldOptions& /*options*/) const {
    if (undefined) return quiet_nan<double>();
    return straddle.join(static_cast<double>(from_rank_key<T>(ceilings[0])),
                         static_cast<double>(from_rank_key<T>(ceilings[1])));
  }
};

}  // namespace slabflow
