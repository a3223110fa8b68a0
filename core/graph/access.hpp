// Which elements of an input a box of a result depends on. The planner knows an operation by nothing else.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/base/box.hpp"

namespace slabflow {

/// Index i of the result's axis `from` reads the input from i * scale + low up to i * scale + |scale| + high, with both
/// ends divided by `divisor` and rounded outwards. With no `from`, the range is [low, high) whatever the index.
struct AxisAccess {
  int from = -1;
  Index scale = 1;
  Index low = 0;
  Index high = 0;
  Index divisor = 1;
  /// If set, result index i reads the input at positions[i] instead. They ascend.
  std::shared_ptr<const std::vector<Index>> positions{};

  /// Index i reads the one element i * step + first.
  static AxisAccess stepping(int from, Index step, Index first) {
    return {from, step, first, first + 1 - std::abs(step)};
  }
  /// Whether each index reads all of an axis of this length, although it follows one of the result.
  bool reads_whole_line(Index length) const {
    return from >= 0 && scale == 1 && divisor == 1 && length > 0 && low <= -length && high >= length;
  }
  bool operator==(const AxisAccess&) const = default;
};

struct Access {
  std::vector<AxisAccess> axes;  ///< of the input
  /// The input has the result's axes, and each element reads its own place and a reach around it.
  bool local = false;
  /// If set, only this box of the result reads the input in this way.
  std::optional<Box> support{};

  /// The reach is the same on both sides, so that a box at an edge also holds what reflection refers to.
  static Access around(const Coords& reach);
  static Access same_place(int axes) { return around(Coords::filled(axes, 0)); }

  /// For a local access.
  Coords reach() const;
  bool is_used_by(const Box& result) const { return !support || !intersection(result, *support).empty(); }
  /// For a box that uses this access. It may pass the edge of the input.
  Box needed(const Box& result) const;
  /// The most that any box of this shape needs.
  Coords needed_extents(const Coords& result) const;
  bool operator==(const Access&) const = default;
};

}  // namespace slabflow
