// One axis of the distance transform on the GPU.
#pragma once

#include "plugins/objects/distance/envelope.hpp"
#include "slabflow/private/bits.cuh"

namespace slabflow {

/// The first elements of a block's lines, in C order.
struct DistanceLines {
  Operand from;
  Operand to;
  uint32_t extents[6];
  int axes;
  uint32_t count;
  int length;
  int64_t from_step;
  int64_t to_step;
  double spacing;
  uint8_t* is_far;  ///< null, or for each line whether it is still to be done
  Site* sites;      ///< room for `abreast` lines
  uint32_t abreast;

  template <class T>
  SLABFLOW_INLINE T* first(const Operand& operand, uint32_t line) const {
    T* element = reinterpret_cast<T*>(operand.data);
    for (int axis = axes - 1; axis >= 0; line /= extents[axis--])
      element += line % extents[axis] * operand.strides[axis];
    return element;
  }
};

/// The arguments of search_nearby, which takes squared distances in int32 along an axis that is not the last.
struct NearSearch {
  GroupGrid grid;
  Operand to;
  Operand from;
  Operand position;  ///< its offsets are the index along the line
  Operand is_far;    ///< a byte for each line
  int length;
  int64_t step;
};

#ifdef __CUDACC__

template <class T>
struct Strided {
  T* first;
  int64_t step;
  __device__ __forceinline__ T& operator[](int i) const { return first[i * step]; }
};

/// A warp takes a row of a mask in pieces of 1,024 elements, of which each lane keeps one word of zeros.
template <class T>
__device__ void measure_rows(const DistanceLines& lines) {
  if (thread_number() / 32 >= lines.count) return;
  const uint8_t* from = lines.first<const uint8_t>(lines.from, static_cast<uint32_t>(thread_number() / 32));
  T* to = lines.first<T>(lines.to, static_cast<uint32_t>(thread_number() / 32));
  const int lane = threadIdx.x % 32;
  const auto zeros_from = [&](int first) {
    return __ballot_sync(all_lanes, first + lane < lines.length && from[first + lane] == 0);
  };
  constexpr int none = -1;
  int last_zero = none;
  int next_zero = 0;  // beyond the piece; the length if there is none
  for (int piece = 0; piece < lines.length; piece += 1024) {
    const int words = min((lines.length - piece + 31) / 32, 32);
    uint32_t own = 0;
#pragma unroll 8
    for (int i = 0; i < words; ++i) {
      const uint32_t zeros = zeros_from(piece + 32 * i);
      own = lane == i ? zeros : own;
    }
    for (int first = piece + 1024; next_zero < min(piece + 1024, lines.length); first += 32) {
      const uint32_t zeros = zeros_from(first);
      if (zeros != 0 || first >= lines.length) next_zero = zeros != 0 ? first + __ffs(zeros) - 1 : lines.length;
    }
    const uint32_t later_words = __ballot_sync(all_lanes, own != 0) & ~bits_through(lane);
    const int first_later = __shfl_sync(all_lanes, piece + 32 * lane + __ffs(own) - 1, (__ffs(later_words) + 31) % 32);
    const int after_own = later_words != 0 ? first_later : next_zero;
    for (int i = 0; i < words; ++i) {
      const int first = piece + 32 * i;
      const uint32_t zeros = __shfl_sync(all_lanes, own, i);
      const int after_word = __shfl_sync(all_lanes, after_own, i);
      const int before = (zeros & bits_through(lane)) != 0 ? first + 31 - __clz(zeros & bits_through(lane)) : last_zero;
      const int after = zeros >> lane != 0 ? first + lane + __ffs(zeros >> lane) - 1 : after_word;
      const int at = first + lane;
      const int steps =
          min(before == none ? highest<int> : at - before, after == lines.length ? highest<int> : after - at);
      const T distance = is_float<T> ? static_cast<T>(steps * lines.spacing) : static_cast<T>(steps);
      if (at < lines.length) to[at] = steps == highest<int> ? unreachable<T>() : distance * distance;
      if (zeros != 0) last_zero = first + 31 - __clz(zeros);
    }
  }
}

__device__ inline void clear_far_lines(const DistanceLines& lines) {
  if (thread_number() < lines.count) lines.is_far[thread_number()] = 0;
}

/// Looks outwards until nothing further can be nearer. Where that takes too long, it marks the line in `is_far` and
/// leaves it to envelop_lines.
template <int Axes, bool Vector>
__device__ void search_nearby(const NearSearch& search) {
  constexpr int most_steps = 48;
  if (thread_number() >= search.grid.count) return;
  const GroupPlace<Axes> at(search.grid, static_cast<uint32_t>(thread_number()));
  Group<uint32_t> least = load_group<uint32_t, Vector>(search.from, at);
  const auto is_far = [&](int i) -> char& { return search.is_far.data[at.offset(search.is_far, i)]; };
  const auto position = static_cast<int>(at.offset(search.position, 0));
  const int reach = max(position, search.length - 1 - position);
  for (int steps = 1; steps <= reach; ++steps) {
    const uint32_t square = steps * steps;
    bool is_open = false;
#pragma unroll
    for (int i = 0; i < group_size; ++i) is_open = is_open || (at.holds(i) && least.at[i] > square);
    if (!is_open) break;
    if (steps % 8 == 0) {
      bool is_wanted = false;
#pragma unroll
      for (int i = 0; i < group_size; ++i) {
        if (!at.holds(i) || least.at[i] <= square || is_far(i) != 0) continue;
        if (steps == most_steps) is_far(i) = 1;
        is_wanted = true;
      }
      if (!is_wanted || steps == most_steps) break;
    }
#pragma unroll
    for (int side = -1; side <= 1; side += 2) {
      if (static_cast<uint32_t>(position + side * steps) >= static_cast<uint32_t>(search.length)) continue;
      Operand moved = search.from;
      moved.data += side * steps * search.step * int64_t{sizeof(uint32_t)};
      const Group<uint32_t> theirs = load_group<uint32_t, Vector>(moved, at);
#pragma unroll
      for (int i = 0; i < group_size; ++i) least.at[i] = min(least.at[i], theirs.at[i] + square);
    }
  }
  store_group<uint32_t, Vector>(search.to, at, least);
}

template <class From, class T>
__device__ void envelop_lines(const DistanceLines& lines) {
  if (thread_number() >= lines.abreast) return;
  const Strided<Site> sites{lines.sites + thread_number(), lines.abreast};
  for (auto line = static_cast<uint32_t>(thread_number()); line < lines.count; line += lines.abreast) {
    if (lines.is_far != nullptr && lines.is_far[line] == 0) continue;
    const Strided<const From> from{lines.first<const From>(lines.from, line), lines.from_step};
    const Strided<T> to{lines.first<T>(lines.to, line), lines.to_step};
#pragma unroll 8
    for (int i = 0; i < lines.length; ++i) to[i] = as_square<T>(__ldg(&from[i]));
    transform_line<T>(to, lines.length, lines.spacing, sites);
  }
}

#endif

}  // namespace slabflow
