// A row of a DenseTable: what is known of one group or region, in words that start at zero and take atomics.
#pragma once

#include "plugins/reduce/exact_sum.hpp"

namespace slabflow {

struct RowParts {
  // The parts of a region. `axes` is 0 for a group.
  int axes = 0;
  bool bounds = false;
  int order = 0;
  bool weighted_centroid = false;
  // The parts of a tally, or of a region's intensity.
  bool tally = false;
  bool extremes = false;
  bool sum = false;
  bool squares = false;
  BitRange range{};  ///< of the elements
  /// So many consecutive rows are interleaved word by word. Threads that add to the rows of neighbouring slices then
  /// share cache lines, which is what bounds their atomics.
  int bundle = 1;
};

/// Where each part begins. The words before `added` are sums, and the others are maxima.
struct RowLayout {
  static constexpr int area = 0;
  SumLayout sum_layout;
  SumLayout squares_layout;
  SumLayout weighted_layout;
  int moments;  ///< in the order of Region's
  int numbers;
  int nans;
  int sum;
  int squares;
  int weighted;
  int added;
  int bounds;    ///< for each axis the complement of the first index, and the end
  int extremes;  ///< the complement of the least rank key, and the greatest
  int words;

  SLABFLOW_INLINE constexpr explicit RowLayout(const RowParts& parts)
      : sum_layout(SumLayout::of_product(parts.range, bit_range<One>())),
        squares_layout(SumLayout::of_product(parts.range, parts.range)),
        weighted_layout(SumLayout::of_product(parts.range, bit_range<int64_t>())),
        moments(parts.axes > 0 ? 1 : 0),
        numbers(moments + (parts.order > 0 ? parts.axes : 0) +
                (parts.order > 1 ? parts.axes * (parts.axes + 1) / 2 : 0)),
        nans(numbers + (parts.tally ? 1 : 0)),
        sum(nans + (parts.tally ? 1 : 0)),
        squares(sum + (parts.sum ? sum_layout.words() : 0)),
        weighted(squares + (parts.squares ? squares_layout.words() : 0)),
        added(weighted + (parts.weighted_centroid ? parts.axes * weighted_layout.words() : 0)),
        bounds(added),
        extremes(bounds + (parts.bounds ? 2 * parts.axes : 0)),
        words(extremes + (parts.extremes ? 2 : 0)) {}
};

/// Gives the place of a row's first word in its table, which has under 2^32 words. Its further words lie `bundle`
/// apart.
SLABFLOW_INLINE constexpr uint32_t start_of_row(uint32_t number, int words, int bundle) {
  return number / bundle * bundle * words + number % bundle;
}

/// The row of a key in a slice is number key * slices + slice.
struct TableRows {
  int64_t* words;
  int64_t slices;
  int64_t keys;   ///< that it has room for
  uint64_t* end;  ///< the greatest key that any block has had, plus one
};

}  // namespace slabflow
