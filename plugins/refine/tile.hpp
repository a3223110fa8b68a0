// A block of 1 to 3 axes, of any element type, as plain data that a GPU can take.
#pragma once

#include "plugins/refine/cell.hpp"
#include "slabflow/plugin.hpp"
#include "slabflow/private/rows.cuh"
#include "slabflow/private/workspace.hpp"

namespace slabflow {

struct Tile {
  void* data = nullptr;
  DType dtype = SLABFLOW_BOOL;
  int32_t axes = 0;
  Triple extents{{1, 1, 1}};
  int64_t strides[3]{};
  int64_t origin[3]{};
  int64_t global_shape[3]{1, 1, 1};

  static Tile of(const Block& block) {
    Tile tile{block.data, block.dtype, block.ndim};
    for (int axis = 0; axis < block.ndim; ++axis) {
      const int own = axis + 3 - block.ndim;
      tile.extents.at[own] = static_cast<int32_t>(block.shape[axis]);
      tile.strides[own] = block.strides[axis];
      tile.origin[own] = block.origin[axis];
      tile.global_shape[own] = block.global_shape[axis];
    }
    return tile;
  }

  SLABFLOW_INLINE int64_t offset_of(Triple at) const {
    return at.at[0] * strides[0] + at.at[1] * strides[1] + at.at[2] * strides[2];
  }

  template <class T>
  SLABFLOW_INLINE T at(Triple position) const {
    return static_cast<const T*>(data)[offset_of(position)];
  }

  /// Gives the last axis that the tile does not span from end to end, or else 0. Along that axis and all later ones,
  /// its elements follow one another in the C order of the whole array.
  int first_unbroken_axis() const {
    int axis = 2;
    while (axis > 0 && extents.at[axis] == global_shape[axis]) --axis;
    return axis;
  }

  /// The flat index in the whole array.
  int64_t flat_index(Triple at) const {
    return ((origin[0] + at.at[0]) * global_shape[1] + origin[1] + at.at[1]) * global_shape[2] + origin[2] + at.at[2];
  }
};

/// A column of a table that may have a row for each element of the input.
inline Array column_of(const Array& input, DType dtype, bool one_for_each_axis) {
  const std::array shape{element_count(input.bound, input.ndim), Index{input.ndim}};
  return array_of(dtype, std::span(shape).first(one_for_each_axis ? 2 : 1));
}

}  // namespace slabflow
