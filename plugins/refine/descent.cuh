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
    for (int distance = 1; distance < 32; distance *= 2) error = max(error, __shfl_xor_sync(~0U, error, distance));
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
    const uint32_t leaves = __shfl_sync(~0U, visit.summary.leaves, elder, siblings);
    visit.first_leaf += elder < child ? leaves : 0;
  }
  return visit;
}

/// Writes the cell if it is a leaf, and gives -1; another kernel paints such leaves. Otherwise gives its place among
/// the thread block's branches. The tally is complete when it returns.
__device__ __forceinline__ int settle(const Descent& descent, int level, const Visit& visit, Tally& tally) {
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
  const int place = settle(descent, level, visit, tally);
  if (threadIdx.x == 0) tally.gathered = report_items(descent.gatherings[level], tally.branches);
  __syncthreads();
  if (place >= 0)
    descent.branches_of(level)[tally.gathered.first + place] = {
        CellGrid(descent.leaves.input.extents, level).number_of(visit.cell), visit.first_leaf};
  return threadIdx.x == 0 ? tally.gathered.total : 0;
}

/// Beside the flags of a cell: the lane lies outside the array.
inline constexpr uint32_t no_element = 4;

/// The leaf that a lane's element lies in.
struct Enclosing {
  int level;
  Cell summary;
};

/// The lanes hold the elements of a brick in the order of leaves, so that each smaller cell is a run of lanes.
template <int Axes>
__device__ __forceinline__ Enclosing find_enclosing(const Descent& descent, Cell summary) {
  Enclosing leaf{0, summary};
#pragma unroll
  for (int level = 1; level < brick_level_for(Axes); ++level) {
    if (level >= descent.brick_level) break;
    Cell parent;
#pragma unroll
    for (int child = 0; child < 1 << Axes; ++child) {
      const auto of_child = [=](auto field) {
        return __shfl_sync(~0U, field, child << Axes * (level - 1), 1 << Axes * level);
      };
      const double sum = of_child(summary.sum);
      // An element is its own bounds, or else a NaN or nothing, which the flags tell apart.
      const uint32_t flags = of_child(summary.flags);
      parent.absorb(level == 1 ? Cell{(flags & no_element) != 0 ? HUGE_VAL : sum,
                                      (flags & no_element) != 0 ? -HUGE_VAL : sum, sum, 0, flags}
                               : Cell{of_child(summary.low), of_child(summary.high), sum, 0, flags});
    }
    summary = parent;
    if (!descent.leaves.rule.splits(level, summary)) leaf = {level, summary};
  }
  return leaf;
}

inline constexpr int bricks_per_warp = 4;

SLABFLOW_INLINE unsigned blocks_for_bricks(uint32_t count) {
  return blocks_for((int64_t{count} + bricks_per_warp - 1) / bricks_per_warp * 32);
}

/// A warp writes or paints all leaves of a brick, 32 elements at a time, so that its rows go to memory together.
template <int Axes>
__device__ __forceinline__ void open_bricks(const Descent& descent, const Branch* bricks, uint32_t count) {
  __shared__ Tally tally;
  const Leaves& leaves = descent.leaves;
  const int levels = descent.brick_level;
  const int lane = threadIdx.x % 32;
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * bricks_per_warp;
  int64_t error = 0;
  tally.clear();
  for (uint32_t brick = first; brick < min(first + bricks_per_warp, count); ++brick) {
    const Triple corner = CellGrid(leaves.input.extents, levels).cell_of(bricks[brick].number);
    uint32_t row = bricks[brick].first_leaf;
    for (int number = lane; number - lane < 1 << Axes * levels; number += 32) {
      Triple at = corner;
      for (int level = levels - 1; level >= 0; --level) at = child_of(at, number >> Axes * level & ((1 << Axes) - 1));
      const bool exists = number < 1 << Axes * levels && CellGrid(leaves.input.extents, 0).holds(at);
      const Enclosing leaf = find_enclosing<Axes>(descent, exists ? leaves.element(at) : Cell{.flags = no_element});
      const Triple cell{{at.at[0] >> leaf.level, at.at[1] >> leaf.level, at.at[2] >> leaf.level}};
      if (leaves.paints()) {
        if (exists) leaves.paint_element(at, leaf.level, leaves.value_of(leaf.level, cell, leaf.summary));
        continue;
      }
      const bool writes = exists && (lane & ((1 << Axes * leaf.level) - 1)) == 0;
      const uint32_t writers = __ballot_sync(~0U, writes);
      if (writes) {
        error = max(error, leaves.write(row + __popc(writers & ((1U << lane) - 1)), leaf.level, cell, leaf.summary));
        atomicAdd(tally.leaves + levels - leaf.level, 1);
      }
      row += __popc(writers);
    }
  }
  tally.add_to_state(leaves, levels, error);
}

}  // namespace slabflow
