// The kernels of flooding.hpp on the GPU. A flood spreads in rounds from its front, which is the elements that the
// round before has lowered. The front is a mask with a bit for each element.
#pragma once

#include "plugins/objects/steps.cuh"
#include "plugins/objects/watershed/rules.hpp"

namespace slabflow {

/// The blocks of a NeighbourWindow.
struct Landscape {
  Operand first;
  Operand second;
  Operand output;
  uint32_t extents[6];
  uint32_t words_in_row;
  uint32_t words;
  uint32_t* front;
  uint32_t* next_front;  ///< it is empty when a round begins, and a round leaves `front` empty
  int32_t* last_round;   ///< the latest that has lowered anything
  int32_t round;
};

struct HeightMap {
  GroupGrid grid;
  Operand heights;
  Operand values;
  Operand mask;
  int32_t* is_too_high;
};

#ifdef __CUDACC__

template <class T, class Height, int Axes, bool Vector>
__device__ void write_heights(const HeightMap& map) {
  if (thread_number() >= map.grid.count) return;
  const GroupPlace<Axes> at(map.grid, static_cast<uint32_t>(thread_number()));
  const Group<T> values = load_group<T, Vector>(map.values, at);
  const Group<uint8_t> mask = load_group<uint8_t, false>(map.mask, at);
  Group<Height> heights;
#pragma unroll
  for (int i = 0; i < group_size; ++i) {
    heights.at[i] = mask.at[i] != 0 ? height_of<Height>(values.at[i]) : highest<Height>;
    if (sizeof(T) == 8 && mask.at[i] != 0 && heights.at[i] == highest<Height>) *map.is_too_high = 1;
  }
  store_group<Height, Vector>(map.heights, at, heights);
}

template <int Axes>
__device__ __forceinline__ Place<Axes> place_in(const Landscape& land, uint32_t word, int bit) {
  Place<Axes> place = Place<Axes>::of_row(word / land.words_in_row, land.extents);
  place.at[Axes - 1] = static_cast<int32_t>(word % land.words_in_row * 32 + bit);
  return place;
}

/// Calls body(word, place, whether that is in the block) with a warp for a few words, and a lane for each element.
template <int Axes, class Body>
__device__ __forceinline__ void for_own_elements(const Landscape& land, Body body) {
  constexpr uint32_t words_for_warp = 4;
  const auto first = static_cast<uint32_t>(thread_number() / 32 * words_for_warp);
  if (first >= land.words) return;
  Place<Axes> place = place_in<Axes>(land, first, threadIdx.x % 32);
  for (uint32_t word = first; word < min(first + words_for_warp, land.words); ++word, place.at[Axes - 1] += 32) {
    if (place.at[Axes - 1] / 32 == land.words_in_row) place = place_in<Axes>(land, word, threadIdx.x % 32);
    body(word, place, place.at[Axes - 1] < land.extents[Axes - 1]);
  }
}

/// Each element takes the best offer of its neighbours, also of those in the halo.
template <class T, bool CountsSteps, const auto& Around>
__device__ void begin_flood(const Landscape& land) {
  for_own_elements<Around.axes>(land, [&](uint32_t word, const Place<Around.axes>& place, bool is_inside) {
    bool is_lowered = false;
    if (is_inside) {
      const T own = place.template in<T>(land.first);
      const T here = place.template in<T>(land.second);
      T least = own;
      if (own > (CountsSteps ? 0 : here) && here != highest<T>) {
#pragma unroll 26
        for (int n = 0; n < Around.count; ++n) {
          const auto other = place.moved(Around.of[n]);
          offer_to<CountsSteps, T>(least, other.template in<T>(land.first), other.template in<T>(land.second), here);
        }
      }
      place.template in<T>(land.output) = least;
      is_lowered = least != own;
    }
    const uint32_t lowered = __ballot_sync(all_lanes, is_lowered);
    if (threadIdx.x % 32 != 0) return;
    land.front[word] = lowered;
    land.next_front[word] = 0;
    if (lowered != 0 && *land.last_round != land.round) *land.last_round = land.round;
  });
}

/// A thread block lists the front in its 256 words, and then shares those elements out evenly.
template <class T, bool CountsSteps, const auto& Around>
__device__ void advance_flood(const Landscape& land) {
  constexpr int axes = Around.axes;
  __shared__ uint16_t listed[256 * 32];
  __shared__ int count;
  if (*land.last_round + 1 < land.round) return;
  uint32_t bits = thread_number() < land.words ? land.front[thread_number()] : 0;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (bits != 0) {
    land.front[thread_number()] = 0;
    for (int i = atomicAdd(&count, __popc(bits)); bits != 0; bits &= bits - 1)
      listed[i++] = static_cast<uint16_t>(threadIdx.x * 32 + __ffs(bits) - 1);
  }
  __syncthreads();
  bool has_lowered = false;
  for (int i = threadIdx.x; i < count; i += 256) {
    const auto place = place_in<axes>(land, blockIdx.x * 256 + listed[i] / 32, listed[i] % 32);
    const T value = place.template in<T>(land.output);
    const T ground = place.template in<T>(land.second);
#pragma unroll 26
    for (int n = 0; n < Around.count; ++n) {
      const auto other = place.moved(Around.of[n]);
      if (!other.is_within(land.extents)) continue;
      T* theirs = &other.template in<T>(land.output);
      const T before = *theirs;
      T offer = before;
      offer_to<CountsSteps, T>(offer, value, ground, other.template in<T>(land.second));
      if (offer == before) continue;
      atomicMin(theirs, offer);
      const int column = other.at[axes - 1];
      atomicOr(land.next_front + other.row(land.extents) * land.words_in_row + column / 32, 1U << column % 32);
      has_lowered = true;
    }
  }
  if (has_lowered && *land.last_round != land.round) *land.last_round = land.round;
}

template <class T, const auto& Around>
__device__ void point_downhill(const Landscape& land) {
  for_own_elements<Around.axes>(land, [&](uint32_t /*word*/, const Place<Around.axes>& place, bool is_inside) {
    if (!is_inside) return;
    int16_t way = nowhere;
    if (T level = place.template in<T>(land.first); level != highest<T>) {
      T steps = place.template in<T>(land.second);
#pragma unroll 26
      for (int n = 0; n < Around.count; ++n) {
        const T their_level = place.moved(Around.of[n]).template in<T>(land.first);
        const T their_steps = place.moved(Around.of[n]).template in<T>(land.second);
        if (their_level > level || (their_level == level && their_steps >= steps)) continue;
        level = their_level;
        steps = their_steps;
        way = static_cast<int16_t>(n);
      }
    }
    place.template in<int16_t>(land.output) = way;
  });
}

/// The output starts as a copy of the labels. A thread labels all of its way, which cuts the ways of others short.
template <class Label, const auto& Around>
__device__ void descend(const Landscape& land) {
  for_own_elements<Around.axes>(land, [&](uint32_t /*word*/, const Place<Around.axes>& start, bool is_inside) {
    if (!is_inside || start.template in<int16_t>(land.second) == nowhere) return;
    Label label = 0;
    int steps = 0;
    for (auto place = start;; ++steps) {
      if (!place.is_within(land.extents)) {
        label = place.template in<Label>(land.first);
        break;
      }
      label = place.template in<Label>(land.output);
      const int16_t way = place.template in<int16_t>(land.second);
      if (label != 0 || way == nowhere) break;
      place = place.moved(Around.of[way]);
    }
    for (auto place = start; label != 0 && steps > 0; --steps) {
      place.template in<Label>(land.output) = label;
      place = place.moved(Around.of[place.template in<int16_t>(land.second)]);
    }
  });
}

#endif

}  // namespace slabflow
