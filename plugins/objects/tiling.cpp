#include "plugins/objects/tiling.hpp"

namespace slabflow {
namespace {

/// So many tiles let a job run in a small share of the array's bytes, and on many ranks.
constexpr Index wanted_tiles = 512;
constexpr Index least_tile_volume = 1 << 12;
constexpr Index greatest_tile_volume = 1 << 21;

}  // namespace

Tiling::Tiling(const Array& input, AxisFlags spanned) : ndim_(input.ndim), shape_(point_of(input.shape, input.ndim)) {
  std::fill_n(edges_.begin(), ndim_, 1);
  // Kernels work along rows, which are therefore four times as long.
  const auto weight = [&](int axis) { return edges_[axis] * (axis == ndim_ - 1 ? 1 : 4); };
  const auto grow = [&](AxisFlags axes, Index wanted) {
    while (volume() < wanted) {
      int shortest = -1;
      for (int axis = ndim_ - 1; axis >= 0; --axis) {
        if (axes[axis] && edges_[axis] < input.bound[axis] && (shortest < 0 || weight(axis) < weight(shortest)))
          shortest = axis;
      }
      if (shortest < 0) return;
      edges_[shortest] = std::min(2 * edges_[shortest], input.bound[shortest]);
    }
  };
  grow(spanned, std::clamp(element_count(input.bound, ndim_) / wanted_tiles, least_tile_volume, greatest_tile_volume));
  grow(~spanned, least_tile_volume);
  for (int axis = 0; axis < ndim_; ++axis) counts_[axis] = ceil_div(shape_[axis], edges_[axis]);
}

void Tiling::declare(Signature& signature) const {
  for (int axis = 0; axis < ndim_; ++axis) signature.granule(axis, edges_[axis]);
}

Point Tiling::extents_of(const Point& tile) const {
  Point extents{};
  for (int axis = 0; axis < ndim_; ++axis)
    extents[axis] = std::min(edges_[axis], shape_[axis] - tile[axis] * edges_[axis]);
  return extents;
}

Point Tiling::tile_holding(Index element) const {
  Point tile = point_at(element, shape_.data(), ndim_);
  for (int axis = 0; axis < ndim_; ++axis) tile[axis] /= edges_[axis];
  return tile;
}

PointBox Tiling::tiles_of(const PointBox& box) const {
  PointBox tiles{ndim_};
  for (int axis = 0; axis < ndim_; ++axis) {
    tiles.first[axis] = box.first[axis] / edges_[axis];
    tiles.end[axis] = ceil_div(box.end[axis], edges_[axis]);
  }
  return tiles;
}

PointBox Tiling::tiles_of(const Block& block) const {
  PointBox box{ndim_, point_of(block.origin, ndim_)};
  for (int axis = 0; axis < ndim_; ++axis) box.end[axis] = block.origin[axis] + block.shape[axis];
  return tiles_of(box);
}

KeyRange Tiling::numbers_in(const Block& block) const {
  PointBox tiles = tiles_of(block);
  for (int axis = 0; axis < ndim_; ++axis) --tiles.end[axis];
  return {number_of(tiles.first), number_of(tiles.end) + 1};
}

Block Tiling::part_of(Block block, const Point& tile) const {
  const Point extents = extents_of(tile);
  Point corner{};
  for (int axis = 0; axis < ndim_; ++axis) {
    corner[axis] = tile[axis] * edges_[axis] - block.origin[axis];
    if (corner[axis] < 0 || corner[axis] + extents[axis] > block.shape[axis])
      throw std::logic_error("a block cuts through a tile");
    block.origin[axis] += corner[axis];
    block.shape[axis] = extents[axis];
  }
  block.data = static_cast<char*>(block.data) + offset_of(corner, block.strides, ndim_) * bytes_of(block.dtype);
  return block;
}

}  // namespace slabflow
