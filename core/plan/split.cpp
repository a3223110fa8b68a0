#include "core/plan/split.hpp"

#include <tuple>

namespace slabflow {
namespace {

/// A later candidate must be this much better balanced to replace one with longer runs in memory.
constexpr double worthwhile_gain = 1.15;

Index longest_piece(Index length, Index granule, Index pieces) {
  return std::min(length, ceil_div(ceil_div(length, granule), pieces) * granule);
}

struct Search {
  Coords shape;
  Coords granule;
  std::vector<Index> divisors;  ///< of the rank count, descending
  Coords best{};
  double best_volume = HUGE_VAL;

  void visit(Coords grid, Index ranks, double volume) {
    const int axis = grid.size();
    if (axis == shape.size()) {
      if (ranks == 1 && volume * worthwhile_gain < best_volume) std::tie(best, best_volume) = std::pair(grid, volume);
      return;
    }
    grid.push_back(1);
    for (const Index pieces : divisors) {
      if (ranks % pieces != 0 || (axis + 1 == shape.size() && pieces != ranks)) continue;
      grid[axis] = pieces;
      visit(grid, ranks / pieces, volume * static_cast<double>(longest_piece(shape[axis], granule[axis], pieces)));
    }
  }
};

Search best_grid(const Coords& shape, int ranks, const Coords& granule) {
  Search search{shape, granule, {}};
  for (Index divisor = ranks; divisor >= 1; --divisor) {
    if (ranks % divisor == 0) search.divisors.push_back(divisor);
  }
  search.visit({}, ranks, 1);
  return search;
}

}  // namespace

Split::Split(const Coords& shape, int ranks, const Coords& granule, const Coords& preferred) : shape_(shape) {
  const Search coarse = best_grid(shape, ranks, preferred);
  const Search fine = preferred == granule ? coarse : best_grid(shape, ranks, granule);
  const Search& chosen = fine.best_volume * worthwhile_gain < coarse.best_volume ? fine : coarse;
  granule_ = chosen.granule;
  grid_ = chosen.best;
}

std::optional<Box> Split::part(int rank) const {
  Box box = Box::whole(shape_);
  Index rest = rank;
  for (int axis = shape_.size() - 1; axis >= 0; --axis) {
    const Index cells = ceil_div(shape_[axis], granule_[axis]);
    const auto start = [&](Index piece) {
      return std::min(shape_[axis],
                      (cells / grid_[axis] * piece + std::min(piece, cells % grid_[axis])) * granule_[axis]);
    };
    box = box.with_range(axis, start(rest % grid_[axis]), start(rest % grid_[axis] + 1));
    rest /= grid_[axis];
  }
  if (rest > 0 || box.empty()) return std::nullopt;
  return box;
}

Coords Split::largest_part() const {
  Coords extents = shape_;
  for (int axis = 0; axis < shape_.size(); ++axis)
    extents[axis] = longest_piece(shape_[axis], granule_[axis], grid_[axis]);
  return extents;
}

}  // namespace slabflow
