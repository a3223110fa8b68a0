#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

/// The lines of a block along one axis, in an input and an output. All distances are in elements.
struct Lines {
  struct Side {
    void* data;
    int64_t step;        ///< along a line
    int64_t strides[6];  ///< of the other axes
  };

  Side from;
  Side to;
  Side start;           ///< for a running sum: null, or the value that each line goes on from
  uint32_t extents[6];  ///< of the other axes
  int axes;
  uint32_t count;
  uint32_t length;

  template <class T>
  SLABFLOW_INLINE T* first(const Side& side, uint32_t line) const {
    T* element = static_cast<T*>(side.data);
    for (int axis = axes - 1; axis >= 0; line /= extents[axis--]) element += line % extents[axis] * side.strides[axis];
    return element;
  }
};

}  // namespace slabflow
