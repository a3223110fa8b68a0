// Cuts an array into tiles that its shape alone decides, so that any plan and any resumed run find the same ones.
#pragma once

#include "plugins/objects/connectivity.hpp"
#include "slabflow/private/keyed.hpp"

namespace slabflow {

/// A tile is named by its position among the tiles, or by the number of that in C order.
class Tiling {
 public:
  /// Tiles are about as long along each of the `spanned` axes, and thin along the others.
  Tiling(const Array& input, AxisFlags spanned);

  /// Makes every block consist of whole tiles.
  void declare(Signature& signature) const;

  int ndim() const { return ndim_; }
  const Point& shape() const { return shape_; }
  const Point& counts() const { return counts_; }
  /// Gives the edge lengths of a tile that the array's edge does not cut.
  const Point& edges() const { return edges_; }
  Index volume() const { return element_count(edges_.data(), ndim_); }
  Point extents_of(const Point& tile) const;
  Index number_of(const Point& tile) const { return flat_index(tile, counts_.data(), ndim_); }
  /// The tile of the element with this flat index.
  Point tile_holding(Index element) const;

  /// The tiles that a box of the array touches.
  PointBox tiles_of(const PointBox& box) const;
  PointBox tiles_of(const Block& block) const;
  /// Gives the range from the number of a block's first tile to that of its last.
  KeyRange numbers_in(const Block& block) const;
  Block part_of(Block block, const Point& tile) const;

 private:
  int ndim_;
  Point shape_;
  Point edges_{};
  Point counts_{};
};

}  // namespace slabflow
