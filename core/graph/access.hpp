// Which elements of an input a box of a result depends on. The planner knows an operation by nothing else.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/base/host_array.hpp"

namespace slabflow {

/// The list of positions that an axis is read at, once it is known.
struct Positions {
  HostArray list;  ///< of int64
  /// The positions never decrease, and none is negative.
  bool ascends = false;

  explicit Positions(HostArray values);
};

/// Index i of the result's axis `from` reads the input from i * scale + low up to i * scale + |scale| + high, with both
/// ends divided by `divisor` and rounded outwards. With no `from`, the range is [low, high) whatever the index.
struct AxisAccess {
  /// With a mapping, index i reads the one element that entry i of a list names. Until the list is known, it counts as
  /// 0, 1, 2...
  struct Mapping {
    Index length = 0;  ///< of the input's axis, from which negative positions count
    std::shared_ptr<const Positions> positions{};
    bool operator==(const Mapping&) const = default;
  };

  /// With a slant, a position is `offset` plus the sum of each index of the result times its slope. The range [low,
  /// high) counts from the floor of that position, and stops at the input's edges.
  struct Slant {
    double offset = 0;
    std::array<double, max_axes> slopes{};
    Index length = 0;  ///< of the input's axis
    bool operator==(const Slant&) const = default;
  };

  int from = -1;
  Index scale = 1;
  Index low = 0;
  Index high = 0;
  Index divisor = 1;
  std::optional<Mapping> mapping{};
  /// The range may be given to the kernel in consecutive layers.
  bool in_layers = false;
  std::optional<Slant> slant{};

  /// Index i reads the one element i * step + first.
  static AxisAccess stepping(int from, Index step, Index first) {
    return {from, step, first, first + 1 - std::abs(step)};
  }
  /// How many elements one index reads.
  Index count() const { return high - low + (from < 0 || slant ? 0 : std::abs(scale)); }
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

  /// Gives how far a local access reads beyond an element's own place.
  Coords reach() const;
  bool is_mapped() const;
  /// The axis that may come in layers, or null.
  const AxisAccess* layered_axis() const;
  /// What is read of one such layer, by a box with one index along the axis that the layers follow.
  Access layer(Index number, Index thickness) const;
  /// If each element reads just a cell of its own, as in binning: the shape of that cell.
  std::optional<Coords> cell() const;
  bool is_used_by(const Box& result) const { return !support || !intersection(result, *support).empty(); }
  /// Gives the box of the input that a box of the result reads, which must use this access. It may pass the input's
  /// edge.
  Box needed(const Box& result) const;
  /// Gives the largest extents that needed() has for any box of this shape.
  Coords needed_extents(const Coords& result) const;
  bool operator==(const Access&) const = default;
};

}  // namespace slabflow
