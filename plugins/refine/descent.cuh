// The work of one level of the descent. All threads of a thread block call each function together.
#pragma once

#include "plugins/refine/descent.hpp"

namespace slabflow {

struct ElementsOfAnyType {
  static constexpr int unrolled = 1;
  const Leaves& leaves;
  __device__ __forceinline__ Cell operator()(Triple at) const {
    return CellGrid(leaves.input.extents, 0).holds(at) ? leaves.element(at) : Cell{};
  }
};

/// A cell smaller than a brick is summarised again from its elements.
template <int Axes, int Level = brick_level_for(Axes) - 1>
__device__ __forceinline__ Cell summary_of(const Descent& descent, int level, Triple cell) {
  if (Level + 1 == brick_level_for(Axes) && level >= descent.brick_level) {
    return descent.cells[level][CellGrid(descent.leaves.input.extents, level).number_of(cell)];
  }
  if constexpr (Level > 0) {
    if (level < Level) return summary_of<Axes, Level - 1>(descent, level, cell);
  }
  return summarise<Axes, Level, true, double>(descent.leaves.rule, cell, ElementsOfAnyType{descent.leaves});
}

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
    if (CellGrid(descent.leaves.input.extents, level).holds(visit.cell))
      visit.summary = summary_of<Axes>(descent, level, visit.cell);
  }
  for (int elder = 0; elder + 1 < siblings; ++elder) {
    const uint32_t leaves = __shfl_sync(~0U, visit.summary.leaves, elder, siblings);
    visit.first_leaf += elder < child ? leaves : 0;
  }
  return visit;
}

/// Writes the cell if it is a leaf, and says whether it splits instead.
__device__ __forceinline__ bool settle(const Descent& descent, int level, const Visit& visit) {
  const Leaves& leaves = descent.leaves;
  const bool splits = visit.summary.leaves > 0 && leaves.rule.splits(level, visit.summary);
  const bool is_leaf = visit.summary.leaves > 0 && !splits;
  if (leaves.paints()) {
    // Larger leaves are painted by a thread for each element.
    if (is_leaf && level < descent.brick_level) leaves.paint(level, visit.cell, visit.summary);
    return splits;
  }
  auto* state = reinterpret_cast<unsigned long long*>(leaves.state);
  unsigned long long error = is_leaf ? leaves.write(visit.first_leaf, level, visit.cell, visit.summary) : 0;
  for (int distance = 1; distance < 32; distance *= 2) error = max(error, __shfl_xor_sync(~0U, error, distance));
  if (threadIdx.x % 32 == 0 && error > state[error_word]) atomicMax(state + error_word, error);
  const int count = __syncthreads_count(is_leaf);
  if (threadIdx.x == 0 && count > 0) atomicAdd(state + first_level_word + level, count);
  return splits;
}

/// Settles every child of `count` branches, or every root, and gathers those that split.
template <int Axes>
__device__ __forceinline__ void descend_one_level(const Descent& descent, int level, uint32_t count) {
  const uint32_t branch = (blockIdx.x * grid_threads + threadIdx.x) >> Axes;
  const Visit visit =
      level == descent.leaves.rule.root_level
          ? visit_root(descent)
          : visit_child<Axes>(descent, level, branch < count ? descent.branches[(level + 1) % 2] + branch : nullptr);
  const bool splits = settle(descent, level, visit);
  const uint32_t splitting = __ballot_sync(~0U, splits);
  const int lane = threadIdx.x % 32;
  const uint32_t first = __shfl_sync(
      ~0U, lane == 0 && splitting != 0 ? atomicAdd(&descent.gatherings[level].items, __popc(splitting)) : 0, 0);
  if (!splits) return;
  descent.branches[level % 2][first + __popc(splitting & ((1U << lane) - 1))] = {
      CellGrid(descent.leaves.input.extents, level).number_of(visit.cell), visit.first_leaf};
}

}  // namespace slabflow
