// What the generated kernel of a fusion includes. layout.hpp says how its threads stand.
#pragma once

#include "core/formula/kernel.cuh"

namespace slabflow::fusion {

/// A box of an array. All indices here count in the whole array.
struct PlacedOperand {
  char* data;  ///< the element at `lo`, or the state of a reduction
  int64_t strides[6];
  int32_t lo[6];
  int32_t hi[6];
};

template <int Count>
struct PlacedOperands {
  PlacedOperand of[Count];
};

/// The tiles of a launch, one for each warp.
struct StripGrid {
  int32_t origin[6];
  int32_t tile[6];
  uint32_t tiles[6];
  int32_t lengths[6];  ///< of the whole array
  int32_t slide_end;
  uint32_t warps;
};

#ifdef __CUDACC__

__device__ __forceinline__ int32_t wrapped(int32_t index, int32_t length) {
  return index < 0 ? index + length : (index >= length ? index - length : index);
}

/// A table of scalars has each in the low bits of a word.
template <class T>
__device__ __forceinline__ int64_t word_of(T value) {
  return static_cast<int64_t>(bits_as<BitsOf<T>>(value));
}

template <class T>
__device__ __forceinline__ T from_word(int64_t word) {
  return bits_as<T>(static_cast<BitsOf<T>>(word));
}

/// The value that the lane so many further on has. Beyond the warp it is no particular one.
template <class T>
__device__ __forceinline__ T from_lane(T value, int distance) {
  return static_cast<T>(distance < 0 ? __shfl_up_sync(~0U, +value, -distance)
                                     : __shfl_down_sync(~0U, +value, distance));
}

/// A thread's place. Its first column is a multiple of four, and its first row a multiple of the rows that it has.
template <int Axes, int SlideAxis, int RowAxis, int ColumnHalo>
struct Strip {
  static constexpr int last = Axes - 1;
  int32_t at[Axes];
  int32_t end;       ///< of the slide
  bool has_results;  ///< its columns are not in the halo

  __device__ __forceinline__ explicit Strip(const StripGrid& grid) {
    // The shuffle tells the compiler that all lanes take the same path.
    uint32_t number = __shfl_sync(~0U, blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, 0);
    const bool active = number < grid.warps;
    const auto take = [&](int axis) {
      at[axis] = grid.origin[axis] + static_cast<int32_t>(number % grid.tiles[axis]) * grid.tile[axis];
      number /= grid.tiles[axis];
    };
    // Warps whose rows overlap stand in one thread block, and so share its cache.
    if constexpr (RowAxis >= 0) take(RowAxis);
#pragma unroll
    for (int axis = last; axis >= 0; --axis) {
      if (axis != RowAxis) take(axis);
    }
    const int32_t column = static_cast<int32_t>(threadIdx.x % 32) * group_size - ColumnHalo;
    at[last] += column;
    has_results = column >= 0 && column < grid.tile[last];
    end = active ? min(at[SlideAxis] + grid.tile[SlideAxis], grid.slide_end) : lowest<int32_t>;
  }

  /// The thread's columns at this index of the slide. What lies outside the operand has no particular value.
  template <class T, bool Vector>
  __device__ __forceinline__ Group<T> load(const PlacedOperand& from, int32_t slide, int row) const {
    const T* line = line_of<T>(from, slide, row);
    if constexpr (Vector) {
      using Word = Either<(sizeof(T) > 2), uint4, Either<sizeof(T) == 2, uint2, uint32_t>>;
      struct {
        Word at[sizeof(Group<T>) / sizeof(Word)];
      } words;
#pragma unroll
      for (int i = 0; i < sizeof(words) / sizeof(Word); ++i)
        words.at[i] = __ldg(reinterpret_cast<const Word*>(line + group_in(from)) + i);
      return bits_as<Group<T>>(words);
    } else {
      Group<T> group;
#pragma unroll
      for (int i = 0; i < group_size; ++i) group.at[i] = line[nearest(from, last, at[last] + i) * from.strides[last]];
      return group;
    }
  }

  template <class T>
  __device__ __forceinline__ void prefetch(const PlacedOperand& from, int32_t slide, int row) const {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(line_of<T>(from, slide, row) + group_in(from)));
  }

  /// A bit for each of the thread's columns that is its to give to this box.
  __device__ __forceinline__ uint32_t columns_in(const PlacedOperand& box, int32_t slide, int row) const {
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < group_size; ++i)
      bits |= at[last] + i >= box.lo[last] && at[last] + i < box.hi[last] ? 1U << i : 0;
    bool inside = has_results;
#pragma unroll
    for (int axis = 0; axis < last; ++axis)
      inside &= index(axis, slide, row) >= box.lo[axis] && index(axis, slide, row) < box.hi[axis];
    return inside ? bits : 0;
  }

  template <bool Vector, class T>
  __device__ __forceinline__ void store(const PlacedOperand& to, int32_t slide, int row, const Group<T>& group) const {
    int64_t offset = at[last] - to.lo[last];
#pragma unroll
    for (int axis = 0; axis < last; ++axis) offset += (index(axis, slide, row) - to.lo[axis]) * to.strides[axis];
    T* first = reinterpret_cast<T*>(to.data) + offset;
    const uint32_t bits = columns_in(to, slide, row);
    if (Vector && bits == (1U << group_size) - 1) {
      *reinterpret_cast<Group<T>*>(first) = group;
    } else if (bits != 0) {
#pragma unroll
      for (int i = 0; i < group_size; ++i) {
        if ((bits >> i & 1) != 0) first[i] = group.at[i];
      }
    }
  }

 private:
  __device__ __forceinline__ int32_t index(int axis, int32_t slide, int row) const {
    return axis == SlideAxis ? slide : at[axis] + (axis == RowAxis ? row : 0);
  }
  /// Counted from the operand's start.
  static __device__ __forceinline__ int32_t nearest(const PlacedOperand& box, int axis, int32_t index) {
    return max(min(index, box.hi[axis] - 1) - box.lo[axis], 0);
  }
  __device__ __forceinline__ int32_t group_in(const PlacedOperand& box) const {
    return ((nearest(box, last, at[last]) + box.lo[last]) & -group_size) - box.lo[last];
  }
  template <class T>
  __device__ __forceinline__ const T* line_of(const PlacedOperand& from, int32_t slide, int row) const {
    int64_t offset = 0;
#pragma unroll
    for (int axis = 0; axis < last; ++axis) offset += nearest(from, axis, index(axis, slide, row)) * from.strides[axis];
    return reinterpret_cast<const T*>(from.data) + offset;
  }
};

#endif

}  // namespace slabflow::fusion
