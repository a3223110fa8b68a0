#include "core/plan/split.hpp"

#include <tuple>

namespace slabflow {
namespace {

/// A grid must be this much better to replace one with longer runs in memory.
constexpr double worthwhile_gain = 1.15;
/// An element of a halo is sent or read again, which costs as much as computing several.
constexpr Index halo_weight = 4;
/// The share of a job's work that decoding is taken for. It is low, since an idle rank costs more than a wrong guess.
constexpr double decoding_weight = 0.25;

Index longest_piece(Index length, Index granule, Index pieces) {
  return std::min(length, ceil_div(ceil_div(length, granule), pieces) * granule);
}

int last_cut_axis(const Coords& grid) {
  int axis = grid.size() - 1;
  while (axis > 0 && grid[axis] == 1) --axis;
  return axis;
}

struct Search {
  Coords shape;
  Coords granule;
  Coords halo;
  double halo_factor;
  std::vector<Index> divisors{};  ///< of the rank count, descending
  Coords best{};
  double best_volume = HUGE_VAL;  ///< of the largest part
  double best_cost = HUGE_VAL;    ///< with its halo

  void visit(Coords grid, Index ranks, double volume, double cost) {
    const int axis = grid.size();
    if (axis == shape.size()) {
      cost = volume + halo_factor * (cost - volume);
      const bool only_thins_halo = volume <= best_volume && cost / volume < best_cost / best_volume &&
                                   last_cut_axis(grid) == last_cut_axis(best);
      if (ranks == 1 && (cost * worthwhile_gain < best_cost || only_thins_halo))
        std::tie(best, best_volume, best_cost) = std::tuple(grid, volume, cost);
      return;
    }
    grid.push_back(1);
    for (const Index pieces : divisors) {
      if (ranks % pieces != 0 || (axis + 1 == shape.size() && pieces != ranks)) continue;
      grid[axis] = pieces;
      const auto length = static_cast<double>(longest_piece(shape[axis], granule[axis], pieces));
      const double beyond = halo.empty() ? 0
                                         : std::min(static_cast<double>(std::min<Index>(pieces - 1, 2) * halo[axis]),
                                                    static_cast<double>(shape[axis]) - length);
      visit(grid, ranks / pieces, volume * length, cost * (length + halo_weight * beyond));
    }
  }
};

Search best_grid(const Coords& shape, int ranks, const Coords& granule, const Coords& halo = {},
                 double halo_factor = 1) {
  Search search{shape, granule, halo, halo_factor};
  for (Index divisor = ranks; divisor >= 1; --divisor) {
    if (ranks % divisor == 0) search.divisors.push_back(divisor);
  }
  search.visit({}, ranks, 1, 1);
  return search;
}

}  // namespace

Split::Split(const Coords& shape, int ranks, const Coords& granule, const Coords& preferred, const Coords& halo,
             double halo_factor)
    : shape_(shape) {
  // Only idle ranks are a reason to cut through chunks, and halos are not. A rank decodes each chunk that it touches.
  const Search finely = best_grid(shape, ranks, granule);
  double decoded = 1;
  for (int axis = 0; axis < shape.size(); ++axis)
    decoded *= static_cast<double>(
        std::min(shape[axis], round_up(longest_piece(shape[axis], granule[axis], finely.best[axis]), preferred[axis])));
  const bool cuts_chunks = (finely.best_volume + decoding_weight * decoded) * worthwhile_gain <
                           (1 + decoding_weight) * best_grid(shape, ranks, preferred).best_volume;
  granule_ = cuts_chunks ? granule : preferred;
  grid_ = brick_ = best_grid(shape, ranks, granule_, halo, halo_factor).best;
}

Split Split::grouped(int ranks_per_node) const {
  Split best = *this;
  double least = HUGE_VAL;
  const auto visit = [&](const auto& self, const Coords& brick, Index ranks, double surface) -> void {
    const int axis = brick.size();
    if (axis == grid_.size()) {
      if (ranks == 1 && surface < least) std::tie(best.brick_, least) = std::pair(brick, surface);
      return;
    }
    for (Index boxes = 1; boxes <= ranks; ++boxes) {
      if (ranks % boxes != 0 || grid_[axis] % boxes != 0) continue;
      Coords longer = brick;
      longer.push_back(boxes);
      // The seams between nodes along this axis, each as a share of the array.
      const Index seams = grid_[axis] / boxes - 1;
      self(self, longer, ranks / boxes, surface + static_cast<double>(seams) / static_cast<double>(shape_[axis] + 1));
    }
  };
  if (ranks_per_node > 1) visit(visit, {}, ranks_per_node, 0);
  return best;
}

Split Split::stacked(Index count) const {
  Split all;
  all.shape_ = prepended(count, shape_);
  all.granule_ = prepended(1, granule_);
  all.grid_ = prepended(1, grid_);
  all.brick_ = prepended(1, brick_);
  return all;
}

std::optional<Box> Split::part(int rank) const {
  Coords place = grid_;
  Index node = rank / brick_.product();
  Index in_node = rank % brick_.product();
  for (int axis = grid_.size() - 1; axis >= 0; --axis) {
    const Index bricks = grid_[axis] / brick_[axis];
    place[axis] = node % bricks * brick_[axis] + in_node % brick_[axis];
    node /= bricks;
    in_node /= brick_[axis];
  }
  return node > 0 ? std::nullopt : box_at(place);
}

std::optional<Box> Split::middle_part() const {
  Coords place;
  for (const Index pieces : grid_) place.push_back((pieces - 1) / 2);
  return box_at(place);
}

std::optional<Box> Split::box_at(const Coords& place) const {
  Box box = Box::whole(shape_);
  for (int axis = 0; axis < shape_.size(); ++axis) {
    const Index cells = ceil_div(shape_[axis], granule_[axis]);
    const auto start = [&](Index piece) {
      return std::min(shape_[axis],
                      (cells / grid_[axis] * piece + std::min(piece, cells % grid_[axis])) * granule_[axis]);
    };
    box = box.with_range(axis, start(place[axis]), start(place[axis] + 1));
  }
  return box.empty() ? std::nullopt : std::optional(box);
}

bool Split::keeps_whole(const Coords& granule) const {
  for (int axis = 0; axis < shape_.size(); ++axis) {
    if (grid_[axis] > 1 && granule_[axis] % granule[axis] != 0) return false;
  }
  return true;
}

Coords Split::largest_part() const {
  Coords extents = shape_;
  for (int axis = 0; axis < shape_.size(); ++axis)
    extents[axis] = longest_piece(shape_[axis], granule_[axis], grid_[axis]);
  return extents;
}

}  // namespace slabflow
