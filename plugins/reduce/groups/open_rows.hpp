// Gathers the elements of a block by key, so that a kernel emits a row for each key and not for each element.
#pragma once

#include <bit>

#include "slabflow/private/keyed.hpp"
#include "slabflow/private/points.hpp"
#include "slabflow/private/rows.cuh"
#include "slabflow/private/simd.hpp"

namespace slabflow {

/// A small cache of summaries, each of which has `pack` and `merge` as a Tally does. A key that needs the slot of
/// another sends that one to the first shuffle, so the memory does not depend on the number of keys.
template <class Summary>
class OpenRows {
 public:
  /// Every summary starts as `empty`.
  OpenRows(RowEmitter& emitter, Summary empty) : emitter_(emitter), empty_(std::move(empty)) { slots_.fill(-1); }

  /// The reference lasts until the next call.
  Summary& of(Index key) {
    int16_t& slot = slots_[static_cast<uint64_t>(key) * golden_gamma >> (64 - slot_bits)];
    if (slot < 0) {
      slot = static_cast<int16_t>(rows_.size());
      rows_.push_back({key, empty_});
    }
    Row& row = rows_[slot];
    if (row.key != key) emit(row, key);
    return row.summary;
  }

  void flush() {
    for (Row& row : rows_) emit(row, 0);
    rows_.clear();
    slots_.fill(-1);
  }

 private:
  static constexpr int slot_bits = 12;
  struct Row {
    Index key;
    Summary summary;
  };

  void emit(Row& row, Index next_key) {
    words_.clear();
    row.summary.pack(words_);
    emitter_.emit(0, std::exchange(row.key, next_key), words_);
  }

  RowEmitter& emitter_;
  Summary empty_;
  std::array<int16_t, 1 << slot_bits> slots_;
  std::vector<Row> rows_;
  std::vector<Index> words_;
};

/// Makes `summary` that of these rows.
template <class Summary>
Summary& merge_rows(std::span<const RowWords> rows, Summary& summary) {
  summary.clear();
  for (RowWords row : rows) summary.merge(row);
  return summary;
}

/// Calls body(position, keys) for each stretch of up to 1,024 elements of a row of the block, with its elements as
/// int64.
template <class Body>
void for_each_stretch_of_keys(const Block& block, Body&& body) {
  std::array<Index, 1024> keys;
  const int last = block.ndim - 1;
  PointBox::within(block).rows().for_each([&](Point at) {
    for (; at[last] < block.shape[last]; at[last] += std::ssize(keys)) {
      const Index count = std::min(std::ssize(keys), block.shape[last] - at[last]);
      with_type(block.dtype, [&, step = block.strides[last]](auto zero) {
        const auto* elements = element_at<const Stored<decltype(zero)>>(block, at);
        if (step == 1)
          return vectorized([=, to = keys.data()] {
            std::transform(elements, elements + count, to, [](auto key) { return convert<Index>(key); });
          });
        for (Index i = 0; i < count; ++i) keys[i] = convert<Index>(elements[i * step]);
      });
      body(std::as_const(at), RowWords(keys).first(count));
    }
  });
}

/// Objects read scattered pieces of an image, which the processor would not fetch ahead of its own accord.
inline void prefetch_next_row(const Block& image, const Point& start, Index length) {
  const int last = image.ndim - 1;
  if (last == 0 || image.strides[last] != 1) return;
  with_type(image.dtype, [&](auto zero) {
    const auto* row = element_at<const Stored<decltype(zero)>>(image, start) + image.strides[last - 1];
    for (Index i = 0; i < length; i += 64 / sizeof(*row)) __builtin_prefetch(row + i);
  });
}

}  // namespace slabflow
