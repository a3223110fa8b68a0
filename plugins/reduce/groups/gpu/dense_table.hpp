#pragma once

#include "plugins/reduce/groups/gpu/results.cuh"
#include "slabflow/private/keyed.hpp"
#include "slabflow/private/launcher.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

struct Gathering;

/// The summary of groups or regions on a GPU: a row for each slice and each key from 0 on, as far as there is room.
/// Greater keys are left to the CPU.
class DenseTable {
 public:
  /// It sets the range and the bundle of `parts`.
  DenseTable(RowParts parts, DType element, Index slices, const Summary& summary);

  /// Gives the bytes, up to `most`, that a table with the same rows needs for `keys` keys. Gives 0 if too few keys
  /// would fit.
  Index wanted_bytes(Index most, Index keys) const;
  const RowLayout& layout() const { return layout_; }
  const TableRows& rows() const { return rows_; }
  /// Room for the ranks of the keys below `end`.
  BitRanks ranks(Index end) const { return {ranks_.within_chunk, ranks_.before_chunk, static_cast<uint32_t>(end)}; }

  /// Adds a block, and gives the greatest key so far. The axes with a slice stride of 0 are reduced. With
  /// `finds_length`, the call's state counts the keys.
  Index gather(const Call& call, const Block& keys, const Block& values, const Point& slice_strides,
               bool finds_length) const;
  /// The keys from this one on have empty rows.
  Index end(const Call& call) const;
  /// Calls body(key, slice, words) on the host for each row that has elements.
  void for_each_row(const Call& call, const std::function<void(Index, Index, const Index*)>& body) const;

  /// Gives a launcher for a header whose functions take `parts` as a template argument.
  Launcher launcher(const Call& call, const char* header) const;

 private:
  /// Sets how threads walk along this axis, and gives the bytes of their cache.
  Index lay_out_walks(const Block& keys, int walk, Gathering& gathering) const;
  /// This leaves room for the word `end`, for aligning each array, and for the rest of the last bundle.
  Index overhead_bytes() const { return Index{5} * 256 + (parts_.bundle - 1) * Index{sizeof(Index)} * layout_.words; }
  Index bytes_of_key() const {
    return rows_.slices * layout_.words * Index{sizeof(Index)} + Index{sizeof(uint32_t)} + 1;
  }

  RowParts parts_;
  RowLayout layout_;
  TableRows rows_{};
  BitRanks ranks_{};
};

inline constexpr const char* results_header = "plugins/reduce/groups/gpu/results.cuh";

/// Whether results.cuh can finish this statistic of so many elements of this type.
inline bool is_finished_on_gpu(Fold fold, DType element, Index terms) {
  if (fold == Fold::whole_sum) return digits_of(element) < 63 && terms >> (63 - digits_of(element)) == 0;
  return fold != Fold::var && fold != Fold::std;
}

}  // namespace slabflow
