#pragma once

#include <optional>

#include "core/base/box.hpp"

namespace slabflow {

/// An array's division among ranks: a grid of boxes, numbered in C order.
class Split {
 public:
  Split() = default;
  /// Splits the slowest axis, and further ones where that would leave ranks short of work or with a `halo` that is
  /// thick beside their part. Parts begin at multiples of `granule`, and of `preferred` (a multiple of that) if the
  /// balance allows.
  Split(const Coords& shape, int ranks, const Coords& granule, const Coords& preferred, const Coords& halo = {});

  /// The same division of so many such arrays, along a new first axis.
  Split stacked(Index count) const;

  /// Nothing for a rank that is left idle.
  std::optional<Box> part(int rank) const;
  /// That one, or none.
  std::vector<Box> parts(int rank) const {
    const std::optional<Box> own = part(rank);
    return own ? std::vector{*own} : std::vector<Box>{};
  }
  Coords largest_part() const;
  /// Whether all parts begin at multiples of this.
  bool keeps_whole(const Coords& granule) const;
  const Coords& grid() const { return grid_; }
  bool operator==(const Split&) const = default;

 private:
  Coords shape_;
  Coords granule_;
  Coords grid_;
};

}  // namespace slabflow
