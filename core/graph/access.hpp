// Which elements of an input a box of a result depends on.
#pragma once

#include <memory>
#include <vector>

#include "core/base/box.hpp"

namespace slabflow {

/// Result indices [lo, hi) of the axis `from` read input indices [lo * scale + low, hi * scale + high).
/// With no `from`, the range is [low, high) whatever the box.
struct AxisAccess {
  int from = -1;
  Index scale = 1;
  Index low = 0;
  Index high = 0;
  /// If set, result index i reads the input at positions[i] instead. They ascend.
  std::shared_ptr<const std::vector<Index>> positions{};
};

struct Access {
  std::vector<AxisAccess> axes;  ///< of the input
  /// The input has the result's axes, and each element reads its own place and a reach around it.
  bool local = false;

  /// The reach is the same on both sides, so that a box at an edge also holds what reflection refers to.
  static Access around(const Coords& reach);
  static Access same_place(int axes) { return around(Coords::filled(axes, 0)); }

  /// For a local access.
  Coords reach() const;
  /// It may pass the edge of the input.
  Box needed(const Box& result) const;
  /// The most that any box of this shape needs.
  Coords needed_extents(const Coords& result) const;
};

}  // namespace slabflow
