// Looks elements up in a table, on the CPU and the GPU alike.
#pragma once

#include "slabflow/private/rows.cuh"

namespace slabflow {

/// The axis of the table that indices point into.
struct TakenAxis {
  static constexpr int64_t elsewhere = -1;
  static constexpr int64_t out_of_range = -2;

  int64_t length;  ///< in the whole table
  int64_t first;   ///< of the part that the block holds
  int64_t count;
  int64_t stride;

  /// The place of an index in the block, or one of the two constants.
  template <class Integer>
  SLABFLOW_INLINE int64_t place_of(Integer index) const {
    auto position = static_cast<int64_t>(index);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
    if (is_signed<Integer> && position < 0) position += length;
    if (static_cast<uint64_t>(position - first) < static_cast<uint64_t>(count)) return position - first;
    return position >= 0 && position < length ? elsewhere : out_of_range;
  }
};

/// An index that is out of range, if a kernel has met one.
struct Stray {
  int64_t is_found;
  int64_t index;
};

#ifdef __CUDACC__

SLABFLOW_DYNAMIC_SHARED(Complex<uint64_t>, shared_words);

/// The operands are the result, the indices and the table. With `Shared`, the table is one line, which each thread
/// block first copies to its shared memory: that serves nine random reads in the time that the cache serves one.
template <class Word, class Integer, int Axes, bool VectorOut, bool VectorIn, bool Shared>
__device__ void take(const GroupGrid& grid, const Operands<3>& operands, const TakenAxis& axis, Stray* stray) {
  constexpr int batch = Shared ? 4 : 1;
  const Word* table = reinterpret_cast<const Word*>(operands.of[2].data);
  Word* line = reinterpret_cast<Word*>(shared_words);
  if constexpr (Shared) {
    for (int i = threadIdx.x; i < axis.count; i += blockDim.x) line[i] = table[i * axis.stride];
    __syncthreads();
  }
  for (uint32_t first = blockIdx.x * blockDim.x * batch + threadIdx.x; first < grid.count;
       first += gridDim.x * blockDim.x * batch) {
    Group<Integer> indices[batch];
#pragma unroll
    for (int b = 0; b < batch; ++b)
      indices[b] = load_group<Integer, VectorIn>(
          operands.of[1], GroupPlace<Axes>(grid, lesser(first + b * blockDim.x, grid.count - 1)));
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      if (first + b * blockDim.x >= grid.count) break;
      const GroupPlace<Axes> at(grid, first + b * blockDim.x);
      Group<Word> words{};
      int held = 0;
#pragma unroll
      for (int i = 0; i < group_size; ++i) {
        const int64_t place = at.holds(i) ? axis.place_of(indices[b].at[i]) : TakenAxis::elsewhere;
        if (place == TakenAxis::out_of_range) *stray = {1, static_cast<int64_t>(indices[b].at[i])};
        if (place < 0) continue;
        words.at[i] =
            Shared ? line[static_cast<int>(place)] : table[at.offset(operands.of[2], i) + place * axis.stride];
        held |= 1 << i;
      }
      if (held == (1 << group_size) - 1) {
        store_group<Word, VectorOut>(operands.of[0], at, words);
        continue;
      }
      // The others lie in another layer of the table, or beyond the row.
#pragma unroll
      for (int i = 0; i < group_size; ++i) {
        if ((held >> i & 1) != 0)
          reinterpret_cast<Word*>(operands.of[0].data)[at.offset(operands.of[0], i)] = words.at[i];
      }
    }
  }
}

#endif

}  // namespace slabflow
