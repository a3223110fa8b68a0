// Neighbours on the GPU.
#pragma once

#include "slabflow/private/bits.cuh"

namespace slabflow {

/// The steps to some neighbours. Generated code declares one as `neighbours`, by declare_neighbours.
template <int Axes, int Count>
struct Steps {
  static constexpr int axes = Axes;
  static constexpr int count = Count;
  int8_t of[Count > 0 ? Count : 1][Axes];
};

#ifdef __CUDACC__

/// A position in a block.
template <int Axes>
struct Place {
  int32_t at[Axes];

  /// The position with this number in C order, among those whose last index is 0.
  __device__ __forceinline__ static Place of_row(uint32_t row, const uint32_t* extents) {
    Place place{};
#pragma unroll
    for (int axis = Axes - 2; axis >= 0; --axis) {
      place.at[axis] = static_cast<int32_t>(axis == 0 ? row : row % extents[axis]);
      if (axis > 0) row /= extents[axis];
    }
    return place;
  }
  __device__ __forceinline__ static Place of_element(uint32_t element, const uint32_t* extents) {
    Place place = of_row(element / extents[Axes - 1], extents);
    place.at[Axes - 1] = static_cast<int32_t>(element % extents[Axes - 1]);
    return place;
  }

  __device__ __forceinline__ Place moved(const int8_t* step) const {
    Place other = *this;
#pragma unroll
    for (int axis = 0; axis < Axes; ++axis) other.at[axis] += step[axis];
    return other;
  }
  __device__ __forceinline__ bool is_within(const uint32_t* extents) const {
    bool is_inside = true;
#pragma unroll
    for (int axis = 0; axis < Axes; ++axis) is_inside = is_inside && static_cast<uint32_t>(at[axis]) < extents[axis];
    return is_inside;
  }
  __device__ __forceinline__ uint32_t row(const uint32_t* extents) const {
    uint32_t number = 0;
#pragma unroll
    for (int axis = 0; axis + 1 < Axes; ++axis) number = number * extents[axis] + at[axis];
    return number;
  }
  /// The operand's last stride must be 1.
  template <class T>
  __device__ __forceinline__ T& in(const Operand& operand) const {
    int64_t offset = at[Axes - 1];
#pragma unroll
    for (int axis = 0; axis + 1 < Axes; ++axis) offset += at[axis] * operand.strides[axis];
    return reinterpret_cast<T*>(operand.data)[offset];
  }
};

#endif

}  // namespace slabflow
