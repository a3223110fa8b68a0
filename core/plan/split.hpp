#pragma once

#include <optional>

#include "core/base/box.hpp"

namespace slabflow {

/// An array's division among ranks: a grid of boxes, numbered in C order unless it is grouped by node.
class Split {
 public:
  Split() = default;
  /// Splits the slowest axis, and further ones where that would leave ranks short of work or with a `halo` that is
  /// thick beside their part. Parts begin at multiples of `granule`, and of `preferred` (a multiple of that) if the
  /// balance allows. `halo_factor` makes halos count so many times as much as usual.
  Split(const Coords& shape, int ranks, const Coords& granule, const Coords& preferred, const Coords& halo = {},
        double halo_factor = 1);

  /// The same boxes, given out so that each node has a compact brick of them, and few halos leave it.
  Split grouped(int ranks_per_node) const;
  /// The same division of so many such arrays, along a new first axis.
  Split stacked(Index count) const;

  /// Nothing for a rank that is left idle.
  std::optional<Box> part(int rank) const;
  /// Gives the rank's part as a list, which is empty for an idle rank.
  std::vector<Box> parts(int rank) const {
    const std::optional<Box> own = part(rank);
    return own ? std::vector{*own} : std::vector<Box>{};
  }
  /// The box in the middle of the grid, which has neighbours on all sides if any has.
  std::optional<Box> middle_part() const;
  Coords largest_part() const;
  /// Whether all parts begin at multiples of this.
  bool keeps_whole(const Coords& granule) const;
  const Coords& grid() const { return grid_; }
  bool operator==(const Split&) const = default;

 private:
  std::optional<Box> box_at(const Coords& place) const;

  Coords shape_;
  Coords granule_;
  Coords grid_;
  Coords brick_;  ///< the boxes of one node along each axis
};

}  // namespace slabflow
