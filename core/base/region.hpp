#pragma once

#include "core/base/view.hpp"

namespace slabflow {

/// Evenly spaced elements of an array: `count` of them along each axis, `step` apart.
struct Region {
  Coords start;
  Coords step;
  Coords count;

  static Region of(const Box& box) { return {box.lo, Coords::filled(box.axes(), 1), box.shape()}; }

  /// Positions count the region's elements along each axis. These are the ones of those that lie in `box`.
  Box positions_in(const Box& box) const;
  /// The elements at these positions.
  Region part(const Box& positions) const;
  /// The elements, in a view of a box that holds them all.
  View within(const View& view) const;
};

}  // namespace slabflow
