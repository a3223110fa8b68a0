// Positions in an array, and boxes of them, for kernels that run on the CPU.
#pragma once

#include <algorithm>

#include "slabflow/plugin.hpp"

namespace slabflow {

/// An index for each axis. Those beyond the array's axes are 0.
using Point = std::array<Index, max_axes>;

inline Point point_of(const Index* indices, int ndim) {
  Point point{};
  std::copy_n(indices, ndim, point.begin());
  return point;
}

inline Index offset_of(const Point& at, const Index* strides, int ndim) {
  Index offset = 0;
  for (int axis = 0; axis < ndim; ++axis) offset += at[axis] * strides[axis];
  return offset;
}

/// Sets the strides of elements that lie in C order with no gaps.
inline void set_dense_strides(Index* strides, const Index* shape, int ndim) {
  for (int axis = 0; axis < ndim; ++axis) strides[axis] = element_count(shape + axis + 1, ndim - axis - 1);
}

/// The number of a position in C order.
inline Index flat_index(const Point& at, const Index* shape, int ndim) {
  Index flat = 0;
  for (int axis = 0; axis < ndim; ++axis) flat = flat * shape[axis] + at[axis];
  return flat;
}

inline Point point_at(Index flat, const Index* shape, int ndim) {
  Point at{};
  for (int axis = ndim - 1; axis >= 0; --axis) {
    at[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return at;
}

/// The positions from `first` up to, but without, `end`.
struct PointBox {
  int ndim = 0;
  Point first{};
  Point end{};

  /// A block's own positions, which begin at 0.
  static PointBox within(const Block& block) { return {block.ndim, {}, point_of(block.shape, block.ndim)}; }

  /// The first position of each row.
  PointBox rows() const { return {ndim - 1, first, end}; }

  /// Calls test(position) in C order while it returns true, and says whether it always did.
  template <class Test>
  bool all_of(Test&& test) const {
    for (int axis = 0; axis < ndim; ++axis) {
      if (end[axis] <= first[axis]) return true;
    }
    for (Point at = first; test(std::as_const(at));) {
      int axis = ndim - 1;
      for (; axis >= 0 && ++at[axis] == end[axis]; --axis) at[axis] = first[axis];
      if (axis < 0) return true;
    }
    return false;
  }

  template <class Body>
  void for_each(Body&& body) const {
    all_of([&](const Point& at) {
      body(at);
      return true;
    });
  }
};

/// The element at one of the block's own positions.
template <class T>
T* element_at(const Block& block, const Point& at) {
  return static_cast<T*>(block.data) + offset_of(at, block.strides, block.ndim);
}

}  // namespace slabflow
