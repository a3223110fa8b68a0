// The work of one level of the descent. All threads of a thread block call each function together.
#pragma once

#include "plugins/refine/descent.hpp"

namespace slabflow {

/// What a thread block has found, in shared memory.
struct Tally {
  uint32_t leaves[brick_level_for(1) + 1];  ///< by their depth below `level`
  uint32_t branches;
  unsigned long long errors[grid_threads / 32];
  Gathered gathered;

  __device__ __forceinline__ void clear() {
    if (threadIdx.x == 0) *this = {};
    __syncthreads();
  }

  /// Takes each thread's greatest error.
  __device__ __forceinline__ void add_to_state(const Leaves& all, int level, unsigned long long error) {
    for (int distance = 1; distance < 32; distance *= 2)
      error = max(error, __shfl_xor_sync(all_lanes, error, distance));
    if (threadIdx.x % 32 == 0) errors[threadIdx.x / 32] = error;
    __syncthreads();
    if (all.paints()) return;
    auto* state = reinterpret_cast<unsigned long long*>(all.state);
    if (threadIdx.x <= brick_level_for(1) && leaves[threadIdx.x] > 0)
      atomicAdd(state + first_level_word + level - threadIdx.x, leaves[threadIdx.x]);
    if (threadIdx.x != 0) return;
    for (const unsigned long long of_warp : errors) error = max(error, of_warp);
    if (error > 0) atomicMax(state + error_word, error);
  }
};

/// A thread's cell, which is none if it has no leaves.
struct Visit {
  Triple cell;
  Cell summary;
  uint32_t first_leaf;
};

__device__ __forceinline__ Visit visit_root(const Descent& descent) {
  const int level = descent.leaves.rule.root_level;
  const CellGrid roots(descent.leaves.input.extents, level);
  const int32_t root = blockIdx.x * grid_threads + threadIdx.x;
  if (root >= roots.size()) return {};
  return {roots.cell_of(root), descent.cells[level][root], descent.first_leaves[root]};
}

/// The children of a branch are neighbours in a warp, and this thread takes one. `parent` may be null.
template <int Axes>
__device__ __forceinline__ Visit visit_child(const Descent& descent, int level, const Branch* parent) {
  constexpr int siblings = 1 << Axes;
  const int child = threadIdx.x % siblings;
  Visit visit{};
  if (parent != nullptr) {
    visit.cell = child_of(CellGrid(descent.leaves.input.extents, level + 1).cell_of(parent->number), child);
    visit.first_leaf = parent->first_leaf;
    const CellGrid cells(descent.leaves.input.extents, level);
    if (cells.holds(visit.cell)) visit.summary = descent.cells[level][cells.number_of(visit.cell)];
  }
  for (int elder = 0; elder + 1 < siblings; ++elder) {
    const uint32_t leaves = __shfl_sync(all_lanes, visit.summary.leaves, elder, siblings);
    visit.first_leaf += elder < child ? leaves : 0;
  }
  return visit;
}

/// Writes the cell if it is a leaf, and gives -1; another kernel paints such leaves. Otherwise gives its place among
/// the thread block's branches. The tally is complete when it returns.
__device__ __forceinline__ int write_if_leaf(const Descent& descent, int level, const Visit& visit, Tally& tally) {
  const Leaves& leaves = descent.leaves;
  const bool splits = visit.summary.leaves > 0 && leaves.rule.splits(level, visit.summary);
  const bool writes = visit.summary.leaves > 0 && !splits && !leaves.paints();
  tally.clear();
  if (writes) atomicAdd(tally.leaves, 1);
  const int place = splits ? static_cast<int>(atomicAdd(&tally.branches, 1)) : -1;
  tally.add_to_state(leaves, level, writes ? leaves.write(visit.first_leaf, level, visit.cell, visit.summary) : 0);
  return place;
}

/// Settles every child of `count` branches, or every root, and gathers those that split. One thread of the grid is
/// given their number, and all others 0.
template <int Axes>
__device__ __forceinline__ uint32_t descend_one_level(const Descent& descent, int level, uint32_t count) {
  __shared__ Tally tally;
  const uint32_t branch = (blockIdx.x * grid_threads + threadIdx.x) >> Axes;
  const Visit visit =
      level == descent.leaves.rule.root_level
          ? visit_root(descent)
          : visit_child<Axes>(descent, level, branch < count ? descent.branches_of(level + 1) + branch : nullptr);
  const int place = write_if_leaf(descent, level, visit, tally);
  if (threadIdx.x == 0) tally.gathered = report_items(descent.gatherings[level], tally.branches);
  __syncthreads();
  if (place >= 0)
    descent.branches_of(level)[tally.gathered.first + place] = {
        CellGrid(descent.leaves.input.extents, level).number_of(visit.cell), visit.first_leaf};
  return threadIdx.x == 0 ? tally.gathered.total : 0;
}

/// A leaf of level 1 or above. Level 0 stands for none.
struct Enclosing {
  int level;
  Cell summary;
};

/// The lanes of a brick hold its cells of level 1 in the order of leaves, so that each larger cell is a run of lanes.
template <int Axes>
inline constexpr int lanes_of_brick = 1 << Axes * (brick_level_for(Axes) - 1);

/// Gives the leaf that a lane's cell lies in.
template <int Axes>
__device__ __forceinline__ Enclosing find_enclosing(const Descent& descent, Cell summary) {
  Enclosing leaf{descent.leaves.rule.splits(1, summary) ? 0 : 1, summary};
#pragma unroll
  for (int level = 2; level < brick_level_for(Axes); ++level) {
    if (level >= descent.brick_level) break;
    Cell parent;
#pragma unroll
    for (int child = 0; child < 1 << Axes; ++child) {
      const auto of_child = [=](auto field) {
        return __shfl_sync(all_lanes, field, child << Axes * (level - 2), 1 << Axes * (level - 1));
      };
      parent.absorb({of_child(summary.low), of_child(summary.high), of_child(summary.sum), 0, of_child(summary.flags)});
    }
    summary = parent;
    if (!descent.leaves.rule.splits(level, summary)) leaf = {level, summary};
  }
  return leaf;
}

inline constexpr int bricks_per_warp = 16;

SLABFLOW_INLINE unsigned blocks_for_bricks(uint32_t count) {
  return blocks_for((int64_t{count} + bricks_per_warp - 1) / bricks_per_warp * 32);
}

/// A leaf that a lane has found: its cell of level 1 begins the leaf, or the leaf is this child of that cell.
struct alignas(2) ListedLeaf {
  uint8_t lane;
  uint8_t child;
};

/// Writes or paints the leaves that begin in a lane's cell of level 1, and gives their greatest error.
template <int Axes>
__device__ __forceinline__ int64_t open_cell(const Descent& descent, const Branch* brick, Tally& tally) {
  constexpr int lanes = lanes_of_brick<Axes>;
  const Leaves& leaves = descent.leaves;
  const int levels = descent.brick_level;
  const int lane = threadIdx.x % lanes;
  const bool is_used = brick != nullptr && lane < 1 << Axes * (levels - 1);
  Triple own = CellGrid(leaves.input.extents, levels).cell_of(is_used ? brick->number : 0);
  for (int level = levels - 2; level >= 0; --level) own = child_of(own, lane >> Axes * level & ((1 << Axes) - 1));
  const auto for_each_element = [&](auto body) {
#pragma unroll
    for (int child = 0; child < 1 << Axes; ++child) {
      if (is_used && CellGrid(leaves.input.extents, 0).holds(child_of(own, child))) body(child_of(own, child), child);
    }
  };
  Cell summary;
  double elements[1 << Axes];
  // The type is chosen once, so that all loads are under way before the first is used.
  with_type(leaves.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    T stored[1 << Axes]{};
    for_each_element([&](Triple at, int child) { stored[child] = leaves.input.at<T>(at); });
#pragma unroll
    for (int child = 0; child < 1 << Axes; ++child) elements[child] = static_cast<double>(stored[child]);
  });
  for_each_element([&](Triple at, int child) { summary.absorb(Cell::of(elements[child], leaves.is_tagged(at))); });
  const Enclosing leaf = find_enclosing<Axes>(descent, summary);
  const int shift = max(leaf.level - 1, 0);
  const Triple cell{{own.at[0] >> shift, own.at[1] >> shift, own.at[2] >> shift}};
  if (leaves.paints()) {
    for_each_element([&](Triple at, int child) {
      leaves.paint_element(at, leaf.level,
                           leaf.level > 0 ? leaves.value_of(leaf.level, cell, leaf.summary)
                                          : leaves.value_of(0, at, Cell::of(elements[child], false)));
    });
    return 0;
  }
  const bool begins_leaf = summary.leaves > 0 && (lane & ((1 << Axes * shift) - 1)) == 0;
  const uint32_t rows = leaf.level == 0 ? summary.leaves : (begins_leaf ? 1 : 0);
  uint32_t before = rows;
  for (int distance = 1; distance < 32; distance *= 2) {
    const uint32_t earlier = __shfl_up_sync(all_lanes, before, distance);
    before += threadIdx.x % 32 >= distance ? earlier : 0;
  }
  const uint32_t of_warp = __shfl_sync(all_lanes, before, 31);
  before -= rows;
  const uint32_t row_offset = (brick != nullptr ? brick->first_leaf : 0) - __shfl_sync(all_lanes, before, 0, lanes);
  const double value = leaves.value_of(max(leaf.level, 1), cell, leaf.summary);
  if (rows > 0) atomicAdd(tally.leaves + levels - leaf.level, rows);

  // The lanes list their leaves, and then each takes one from the list, so that neighbours write neighbouring rows.
  __shared__ ListedLeaf lists[grid_threads / 32][32 << Axes];
  ListedLeaf* list = lists[threadIdx.x / 32];
  const auto own_lane = static_cast<uint8_t>(threadIdx.x % 32);
  __syncwarp();
  if (leaf.level == 0) {
    for_each_element([&](Triple, int child) { list[before++] = {own_lane, static_cast<uint8_t>(child)}; });
  } else if (begins_leaf) {
    list[before] = {own_lane, 0};
  }
  __syncwarp();
  for (uint32_t first = 0; first < of_warp; first += 32) {
    const ListedLeaf listed = list[min(first + own_lane, of_warp - 1)];
    const auto of_owner = [=](auto field) { return __shfl_sync(all_lanes, field, listed.lane); };
    const int level = of_owner(leaf.level);
    const uint32_t row = of_owner(row_offset) + first + own_lane;
    double mean = of_owner(value);
    Triple at{};
#pragma unroll
    for (int axis = 3 - Axes; axis < 3; ++axis) at.at[axis] = of_owner(cell.at[axis]);
    if (level == 0) {
      at = child_of(at, listed.child);
      mean = leaves.value_of(0, at, leaves.element(at));
    }
    if (first + own_lane < of_warp) leaves.fill_row(row, level, at, mean);
  }
  return leaf.level > 0 && begins_leaf ? Leaves::error_of(value, leaf.summary) : 0;
}

/// Writes or paints all leaves of these bricks.
template <int Axes>
__device__ __forceinline__ void open_bricks(const Descent& descent, const Branch* bricks, uint32_t count) {
  constexpr int lanes = lanes_of_brick<Axes>;
  __shared__ Tally tally;
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * bricks_per_warp;
  int64_t error = 0;
  tally.clear();
  for (uint32_t next = first; next < min(first + bricks_per_warp, count); next += 32 / lanes) {
    const uint32_t brick = next + threadIdx.x % 32 / lanes;
    error = max(error, open_cell<Axes>(descent, brick < count ? bricks + brick : nullptr, tally));
  }
  tally.add_to_state(descent.leaves, descent.brick_level, error);
}

}  // namespace slabflow
