// Moves each column's elements along the angles, into their sorted order or back, on either back end.
#pragma once

#include "slabflow/element.hpp"

namespace tomo {

using slabflow::int32_t, slabflow::int64_t, slabflow::uint32_t;

/// The blocks of one call, with their strides along the angles and the rows.
struct Shuffling {
  const void* from;
  const int32_t* order;
  void* to;
  int64_t from_strides[2];
  int64_t order_strides[2];
  int64_t to_strides[2];
  uint32_t angles;
  uint32_t rows;
  uint32_t columns;
  bool goes_back;

  template <class Word>
  SLABFLOW_INLINE void move(int64_t angle, int64_t row, int64_t column) const {
    const int64_t other = order[angle * order_strides[0] + row * order_strides[1] + column];
    static_cast<Word*>(to)[(goes_back ? other : angle) * to_strides[0] + row * to_strides[1] + column] =
        static_cast<const Word*>(from)[(goes_back ? angle : other) * from_strides[0] + row * from_strides[1] + column];
  }
};

/// All angles of this many columns are moved together, so that the elements which `order` scatters stay in cache.
inline constexpr uint32_t strip_columns = 32;
inline constexpr uint32_t shuffle_threads = 256;

#ifdef __CUDACC__
template <class Word>
__device__ void shuffle(const Shuffling& call) {
  const uint32_t number = blockIdx.x * (shuffle_threads / strip_columns) + threadIdx.x / strip_columns;
  const uint32_t strip = number / call.angles;
  const uint32_t strips = (call.columns + strip_columns - 1) / strip_columns;
  const uint32_t column = strip % strips * strip_columns + threadIdx.x % strip_columns;
  if (column < call.columns && strip / strips < call.rows)
    call.move<Word>(number % call.angles, strip / strips, column);
}
#endif

}  // namespace tomo
