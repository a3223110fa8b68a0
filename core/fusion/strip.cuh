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
  return static_cast<T>(distance < 0 ? __shfl_up_sync(all_lanes, +value, -distance)
                                     : __shfl_down_sync(all_lanes, +value, distance));
}

/// Hides where a pointer comes from, so that the compiler keeps it and does not work it out again at each step.
template <class T>
__device__ __forceinline__ T* settled(T* pointer) {
  asm volatile("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// A group as the widest words that one instruction moves.
template <class T>
struct Words {
  using Word = Either<(sizeof(T) > 2), uint4, Either<sizeof(T) == 2, uint2, uint32_t>>;
  static constexpr int count = sizeof(Group<T>) / sizeof(Word);
  Word at[count];
};

/// A thread's place. Its first column is a multiple of four, and its first row a multiple of the rows that it has.
template <int Axes, int SlideAxis, int RowAxis, int ColumnHalo>
struct Strip {
  static constexpr int last = Axes - 1;
  int32_t at[Axes];
  int32_t end;       ///< of the slide
  bool has_results;  ///< its columns are not in the halo

  __device__ __forceinline__ explicit Strip(const StripGrid& grid) {
    // The shuffle tells the compiler that all lanes take the same path.
    uint32_t number = __shfl_sync(all_lanes, blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, 0);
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

  /// One of the thread's rows in an input. What lies outside the input has no particular value.
  template <class T, bool Vector>
  class Source {
   public:
    __device__ __forceinline__ Source(const Strip& strip, const PlacedOperand& from, int row) : from_(from) {
      int64_t offset = Vector ? ((nearest(last, strip.at[last]) + from.lo[last]) & -group_size) - from.lo[last] : 0;
#pragma unroll
      for (int axis = 0; axis < last; ++axis) {
        if (axis != SlideAxis)
          offset += nearest(axis, strip.at[axis] + (axis == RowAxis ? row : 0)) * from.strides[axis];
      }
      first_ = settled(reinterpret_cast<const T*>(from.data) + offset);
#pragma unroll
      for (int i = 0; i < group_size; ++i)
        columns_[i] = nearest(last, strip.at[last] + i) * static_cast<int32_t>(from.strides[last]);
    }

    __device__ __forceinline__ Group<T> load(int32_t slide) const {
      if constexpr (Vector) {
        Words<T> words;
#pragma unroll
        for (int i = 0; i < words.count; ++i)
          words.at[i] = __ldg(reinterpret_cast<const typename Words<T>::Word*>(line(slide)) + i);
        return bits_as<Group<T>>(words);
      } else {
        Group<T> group;
#pragma unroll
        for (int i = 0; i < group_size; ++i) group.at[i] = line(slide)[columns_[i]];
        return group;
      }
    }

    __device__ __forceinline__ void prefetch(int32_t slide) const {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(line(slide)));
    }

   private:
    /// Clamps an index to the input's box, and counts it from the start of that box.
    __device__ __forceinline__ int32_t nearest(int axis, int32_t index) const {
      return max(min(index, from_.hi[axis] - 1) - from_.lo[axis], 0);
    }
    __device__ __forceinline__ const T* line(int32_t slide) const {
      return first_ + static_cast<uint32_t>(nearest(SlideAxis, slide)) * from_.strides[SlideAxis];
    }

    const PlacedOperand& from_;
    const T* first_;
    int32_t columns_[group_size];
  };

  /// Which of the thread's elements are its to give to an output, and where they go.
  template <int Rows>
  class Target {
   public:
    __device__ __forceinline__ Target(const Strip& strip, const PlacedOperand& to, int element_bytes)
        : to_(to),
          begin_(max(strip.at[SlideAxis], to.lo[SlideAxis])),
          steps_(max(min(strip.end, to.hi[SlideAxis]), begin_) - begin_) {
      int64_t offset = 0;
      uint32_t bits = 0;
#pragma unroll
      for (int i = 0; i < Rows * group_size; ++i) {
        bool inside = strip.has_results;
#pragma unroll
        for (int axis = 0; axis < Axes; ++axis) {
          const int32_t index =
              strip.at[axis] + (axis == last ? i % group_size : (axis == RowAxis ? i / group_size : 0));
          if (axis != SlideAxis) inside &= index >= to.lo[axis] && index < to.hi[axis];
          if (i == 0) offset += ((axis == SlideAxis ? begin_ : index) - to.lo[axis]) * to.strides[axis];
        }
        bits |= inside ? 1U << i : 0;
      }
      asm volatile("" : "+r"(bits));
      bits_ = bits;
      first_ = settled(to.data + offset * element_bytes);
    }

    /// Whether the output has this step of the slide. The answer is the same for all lanes of a warp.
    __device__ __forceinline__ bool takes(int32_t slide) const {
      return static_cast<uint32_t>(slide - begin_) < steps_;
    }
    __device__ __forceinline__ uint32_t columns(int row) const { return bits_ >> row * group_size & whole_group; }

    template <bool Vector, class T>
    __device__ __forceinline__ void store(int32_t slide, int row, const Group<T>& group) const {
      T* line = reinterpret_cast<T*>(first_) + static_cast<uint32_t>(slide - begin_) * to_.strides[SlideAxis] +
                row * to_.strides[RowAxis < 0 ? 0 : RowAxis];
      if (Vector && columns(row) == whole_group) {
        const auto words = bits_as<Words<T>>(group);
#pragma unroll
        for (int i = 0; i < words.count; ++i) __stwb(reinterpret_cast<typename Words<T>::Word*>(line) + i, words.at[i]);
        return;
      }
#pragma unroll
      for (int i = 0; i < group_size; ++i) {
        if ((columns(row) >> i & 1) != 0) line[i] = group.at[i];
      }
    }

   private:
    static constexpr uint32_t whole_group = (1U << group_size) - 1;

    const PlacedOperand& to_;
    int32_t begin_;
    uint32_t steps_;
    uint32_t bits_;
    char* first_;
  };
};

#endif

}  // namespace slabflow::fusion
