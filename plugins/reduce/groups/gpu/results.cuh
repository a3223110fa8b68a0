// Makes results from a DenseTable that has seen the whole array, with the bits that Tally and Region give.
#pragma once

#include "plugins/reduce/folds.hpp"
#include "plugins/reduce/groups/gpu/row.hpp"
#include "plugins/reduce/groups/quotient.hpp"
#include "slabflow/private/bits.cuh"

namespace slabflow {

struct GroupResults {
  TableRows table;
  Operand output;
  Operand keys;    ///< its offsets count keys
  Operand slices;  ///< its offsets count slices
  int64_t first_key;
  int64_t first_slice;
  uint32_t extents[6];
  int axes;
  uint32_t count;
  bool skips_nan;
};

/// The labels that occur are the rows of a table of regions.
struct RegionResults {
  TableRows table;
  BitRanks ranks;  ///< with a word for each label, of which one bit is set if it occurs
  Operand output;
  int64_t first_row;
  int64_t rows;
  int first_entry;
  int entries;
  double scales[6];  ///< of the area, or of the centroid along each axis
};

enum class RegionColumn { label, area, centroid, bbox, statistic };

#ifdef __CUDACC__

template <class T, class Out, RowParts Parts, Fold What>
__device__ __forceinline__ Out statistic_of(const int64_t* row, bool skips_nan) {
  constexpr RowLayout at{Parts};
  const Out nan = convert<Out>(quiet_nan<double>());
  if (row[at.nans] != 0 && !skips_nan) return nan;
  if (row[at.numbers] == 0) return What == Fold::sum ? Out{0} : nan;
  const int64_t* sum = row + at.sum;
  if constexpr (What == Fold::least || What == Fold::greatest) {
    return from_rank_key<T>(What == Fold::least ? ~row[at.extremes] : row[at.extremes + 1]);
  } else if constexpr (What == Fold::whole_sum) {
    return static_cast<int64_t>(sum[SumLayout::first_limb] +
                                (static_cast<uint64_t>(sum[SumLayout::first_limb + 1]) << 32));
  } else {
    const bool is_infinite[]{sum[SumLayout::negative_infinities] != 0, sum[SumLayout::positive_infinities] != 0};
    if (is_infinite[0] && is_infinite[1]) return nan;
    if (is_infinite[0] || is_infinite[1])
      return static_cast<Out>(bits_as<float>(is_infinite[0] ? 0xff800000 : 0x7f800000));
    return LeadingBits::of(sum + SumLayout::first_limb, at.sum_layout.limbs, at.sum_layout.low)
        .template divided_by<Out>(What == Fold::mean ? row[at.numbers] : 1);
  }
}

template <class T, class Out, RowParts Parts, Fold What>
__device__ void write_groups(const GroupResults& results) {
  if (thread_number() >= results.count) return;
  Out* output = reinterpret_cast<Out*>(results.output.data);
  int64_t key = results.first_key;
  int64_t slice = results.first_slice;
  auto element = static_cast<uint32_t>(thread_number());
  for (int axis = results.axes - 1; axis >= 0; element /= results.extents[axis--]) {
    const uint32_t index = element % results.extents[axis];
    output += index * results.output.strides[axis];
    key += index * results.keys.strides[axis];
    slice += index * results.slices.strides[axis];
  }
  const TableRows& table = results.table;
  constexpr RowLayout layout{Parts};
  // A key that the table has no room for has no elements.
  int64_t row[layout.words]{};
  const uint64_t start = start_of_row(key * table.slices + slice, layout.words, Parts.bundle);
  for (int word = 0; key < table.keys && word < layout.words; ++word)
    row[word] = table.words[start + word * Parts.bundle];
  *output = statistic_of<T, Out, Parts, What>(row, results.skips_nan);
}

template <RowParts Parts>
__device__ void mark_labels(const RegionResults& results) {
  const bool occurs =
      thread_number() < results.ranks.words && results.table.words[thread_number() * RowLayout(Parts).words] != 0;
  rank_word(results.ranks, occurs ? 1 : 0);
}

/// It has a thread for each label.
template <class T, class Out, RowParts Parts, RegionColumn Column, Fold What>
__device__ void write_regions(const RegionResults& results) {
  constexpr RowLayout at{Parts};
  const uint64_t label = thread_number();
  const int64_t* row = results.table.words + label * at.words;
  if (label >= results.ranks.words || row[at.area] == 0) return;
  const int64_t place = results.ranks.before(static_cast<uint32_t>(label)) - results.first_row;
  if (place < 0 || place >= results.rows) return;
  Out* output = reinterpret_cast<Out*>(results.output.data) + place * results.output.strides[0];
  for (int entry = results.first_entry; entry < results.first_entry + results.entries; ++entry) {
    if constexpr (Column == RegionColumn::label) {
      *output = label;
    } else if constexpr (Column == RegionColumn::area) {
      *output = convert<Out>(static_cast<double>(row[at.area]) * results.scales[0]);
    } else if constexpr (Column == RegionColumn::centroid) {
      *output = centroid_of(row[at.moments + entry], row[at.area]) * results.scales[entry];
    } else if constexpr (Column == RegionColumn::bbox) {
      *output = entry < Parts.axes ? ~row[at.bounds + 2 * entry] : row[at.bounds + 2 * (entry - Parts.axes) + 1];
    } else {
      *output = statistic_of<T, Out, Parts, What>(row, false);
    }
    output += results.output.strides[1];
  }
}

#endif

}  // namespace slabflow
