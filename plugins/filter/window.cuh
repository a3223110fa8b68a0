// What the generated kernel of a filter includes. A thread makes a few neighbouring columns of a few rows.
#pragma once

#include "plugins/filter/arithmetic.hpp"
#include "slabflow/private/rows.cuh"

namespace slabflow {

struct WindowGrid {
  Operand input;
  Operand output;
  Operand before;  ///< the results of earlier chains
  int32_t extents[6];
  int32_t tile[6];  ///< what one thread makes
  uint32_t tiles[6];
  uint32_t rows;  ///< of tiles
  uint32_t blocks_per_row;
  int32_t lead;  ///< columns of a row's first tile that lie before the row
};

template <class T, int Count>
struct Values {
  T at[Count];
};

/// `Length` taps that are neighbours in a row. A weight of 0 is no tap.
template <class Sum, int Length>
struct alignas(16) Segment {
  Sum weights[Length];
  int64_t offset;
};

/// The parameters of a kernel that reads its taps from a table.
template <class Sum, int Length>
struct Table {
  Sum at[1];  ///< the divisor
  const Segment<Sum, Length>* segments;
  int32_t count;
};

#ifdef __CUDACC__

template <class T, int Width>
struct alignas(sizeof(T) * Width < 16 ? sizeof(T) * Width : 16) Columns {
  T at[Width];
};

/// The first element of this thread's tile.
template <int Axes, int Width>
struct Site {
  static constexpr int last = Axes - 1;
  int32_t position[Axes];
  int32_t length;
  bool active;

  __device__ __forceinline__ explicit Site(const WindowGrid& grid) : length(grid.extents[last]) {
    const uint32_t block_row = blockIdx.x / grid.blocks_per_row;
    position[last] = ((blockIdx.x - block_row * grid.blocks_per_row) * blockDim.x + threadIdx.x) * Width - grid.lead;
    uint32_t row = block_row * blockDim.y + threadIdx.y;
    active = row < grid.rows && position[last] < length;
#pragma unroll
    for (int axis = last - 1; axis >= 0; --axis) {
      position[axis] = (axis == 0 ? row : row % grid.tiles[axis]) * grid.tile[axis];
      if (axis > 0) row /= grid.tiles[axis];
    }
  }

  template <class T>
  __device__ __forceinline__ T* in(const Operand& operand) const {
    int64_t offset = position[last];
#pragma unroll
    for (int axis = 0; axis < last; ++axis) offset += position[axis] * operand.strides[axis];
    return reinterpret_cast<T*>(operand.data) + offset;
  }

  /// The rows from this tile's first to the block's end.
  __device__ __forceinline__ int32_t left(const WindowGrid& grid, int axis) const {
    return grid.extents[axis] - position[axis];
  }

  template <bool Vector, class T>
  __device__ __forceinline__ void store(T* to, const Columns<T, Width>& columns) const {
    if (Vector && position[last] >= 0 && position[last] + Width <= length) {
      *reinterpret_cast<Columns<T, Width>*>(to) = columns;
      return;
    }
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (position[last] + i >= 0 && position[last] + i < length) to[i] = columns.at[i];
    }
  }
};

/// Global memory is loaded through the read-only cache, which lets the compiler move loads ahead of stores.
template <bool Vector, int Width, bool Shared = false, class T>
__device__ __forceinline__ Columns<T, Width> load_columns(const T* from) {
  if constexpr (Shared) return *reinterpret_cast<const Columns<T, Width>*>(from);
  constexpr int bytes = Vector ? alignof(Columns<T, Width>) : sizeof(T);
  using Word = Either<bytes == 16, uint4,
                      Either<bytes == 8, uint2, Either<bytes == 4, uint32_t, Either<bytes == 2, uint16_t, uint8_t>>>>;
  Values<Word, sizeof(T) * Width / bytes> words;
#pragma unroll
  for (int i = 0; i < sizeof(T) * Width / bytes; ++i) words.at[i] = __ldg(reinterpret_cast<const Word*>(from) + i);
  return bits_as<Columns<T, Width>>(words);
}

/// Two elements of up to 16 bits in one register, which Hopper compares in one instruction.
__device__ __forceinline__ int32_t pair_of(int32_t lower, int32_t upper) { return __byte_perm(lower, upper, 0x5410); }

template <Join How, class T>
__device__ __forceinline__ int32_t pick_pairs(int32_t a, int32_t b) {
  if constexpr (is_signed<T>) return How == Join::least ? __vmins2(a, b) : __vmaxs2(a, b);
  return How == Join::least ? __vminu2(a, b) : __vmaxu2(a, b);
}

/// Has the second-level cache fetch a row that will soon be needed. Any address will do.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Brings the rows of a sliding warp to shared memory, some rows ahead of their use, with `Halo` groups on each side.
template <class T, int Halo, int Threads>
class RowRing {
 public:
  /// `columns_left` counts from the thread's first column to the last that any window reads.
  __device__ __forceinline__ RowRing(const T* first_row, int64_t stride, int rows, int columns_left)
      : next_(reinterpret_cast<const Part*>(first_row) - Halo),
        stride_(stride / group_size),
        rows_left_(rows),
        groups_left_(Halo + ((columns_left + group_size - 1) >> 2)) {
    __shared__ Part rings[Threads / 32][stages][groups];
    ring_ = rings[(threadIdx.y * blockDim.x + threadIdx.x) / 32];
#pragma unroll
    for (int ahead = 0; ahead + 1 < stages; ++ahead) request(ahead);
  }

  /// The thread's first column in the next row.
  __device__ __forceinline__ const T* take() {
    await_copies_but<stages - 2>();
    __syncwarp();
    request((taken_ + stages - 1) % stages);
    return ring_[taken_++ % stages][threadIdx.x % 32 + Halo].at;
  }

 private:
  using Part = Columns<T, group_size>;
  static constexpr int stages = 4;
  static constexpr int groups = 32 + 2 * Halo;

  __device__ __forceinline__ void request(uint32_t stage) {
    const int lane = threadIdx.x % 32;
    if (rows_left_ > 0 && groups_left_ > 0) start_copy(&ring_[stage][lane], next_);
    if (rows_left_ > 0 && groups_left_ > 32 && lane < 2 * Halo) start_copy(&ring_[stage][lane + 32], next_ + 32);
    close_batch_of_copies();
    next_ += stride_;
    --rows_left_;
  }

  Part (*ring_)[groups];
  const Part* next_;
  int64_t stride_;
  int rows_left_;
  int groups_left_;
  uint32_t taken_ = 0;
};

/// A pass of any size, with its taps in a table.
template <Join How, Reading Part, bool Vector, int Length, class Sum, class T>
__device__ __forceinline__ Values<Sum, group_size> join_segments(const T* in, const Segment<Sum, Length>* segments,
                                                                 int count) {
  constexpr int loads = (Length + 2 * group_size - 2) / group_size;
  Values<Sum, group_size> sums;
#pragma unroll
  for (int column = 0; column < group_size; ++column) {
    // An order filter's window holds its centre, and -0 leaves a sum as it is.
    sums.at[column] = How == Join::least || How == Join::greatest ? read_as<Part, Sum>(in[column])
                                                                  : static_cast<Sum>(count > 0 ? -0.0 : 0.0);
  }
#pragma unroll 2
  for (int i = 0; i < count; ++i) {
    const Segment<Sum, Length> segment = segments[i];
    Sum row[loads * group_size];
#pragma unroll
    for (int load = 0; load < loads; ++load) {
      const auto columns = load_columns<Vector, group_size>(in + segment.offset + load * group_size);
#pragma unroll
      for (int column = 0; column < group_size; ++column)
        row[load * group_size + column] = read_as<Part, Sum>(columns.at[column]);
    }
#pragma unroll
    for (int tap = 0; tap < Length; ++tap) {
#pragma unroll
      for (int column = 0; column < group_size; ++column) {
        if (segment.weights[tap] != 0)
          sums.at[column] = join<How>(sums.at[column], row[column + tap], segment.weights[tap]);
      }
    }
  }
  return sums;
}

#endif

}  // namespace slabflow
