// Erosion and dilation of bools on the GPU, 32 elements at a time.
#pragma once

#include "slabflow/private/bits.cuh"

namespace slabflow {

/// The input's mask has the window's reach around the output's.
struct BitWindow {
  Operand from;  ///< its strides count bits
  uint32_t* to;
  uint32_t extents[6];  ///< of the output, with words along the last axis
  uint32_t words;
};

#ifdef __CUDACC__

/// `Taps::of` gives a word of the result from the words of the window that begins at a place.
template <class Taps, int Axes>
__device__ void apply_bit_window(const BitWindow& window) {
  if (thread_number() >= window.words) return;
  auto word = static_cast<uint32_t>(thread_number());
  const uint32_t* corner = reinterpret_cast<const uint32_t*>(window.from.data);
  int strides[Axes];
#pragma unroll
  for (int axis = Axes - 1; axis >= 0; word /= window.extents[axis--]) {
    strides[axis] = axis + 1 == Axes ? 1 : static_cast<int>(window.from.strides[axis] / 32);
    corner += word % window.extents[axis] * strides[axis];
  }
  window.to[thread_number()] = Taps::of(corner, strides);
}

#endif

}  // namespace slabflow
