// The work of one level of the descent. All threads of a thread block call each function together.
#pragma once

#include "plugins/refine/descent.hpp"

namespace slabflow {

/// The elements of a small cell, all loaded at once.
template <int Axes, int Level>
struct LoadedElements {
  static constexpr int unrolled = 8;
  static constexpr int edge = 1 << Level;
  static constexpr int count = 1 << Axes * Level;
  double values[count];
  uint32_t present = 0;
  uint32_t tagged = 0;

  __device__ __forceinline__ LoadedElements(const Leaves& leaves, Triple cell) {
    const auto place = [=](int i) {
      return Triple{
          {cell.at[0] * edge + i / edge / edge, cell.at[1] * edge + i / edge % edge, cell.at[2] * edge + i % edge}};
    };
#pragma unroll
    for (int i = 0; i < count; ++i) present |= CellGrid(leaves.input.extents, 0).holds(place(i)) ? 1U << i : 0;
    struct Values {
      double at[count];
    };
    const Values loaded = with_type(
        leaves.input.dtype, [ =, &input = leaves.input, present = present ](auto zero) __attribute__((always_inline)) {
          const auto* corner = static_cast<const decltype(zero)*>(input.data) + input.offset_of(place(0));
          Values all;
#pragma unroll
          for (int i = 0; i < count; ++i) {
            all.at[i] = (present >> i & 1) != 0
                            ? corner[i / edge / edge * input.strides[0] + i / edge % edge * input.strides[1] + i % edge]
                            : zero;
          }
          return all;
        });
#pragma unroll
    for (int i = 0; i < count; ++i) values[i] = loaded.at[i];
#pragma unroll 1
    for (int i = 0; leaves.tags.data != nullptr && i < count; ++i) {
      if ((present >> i & 1) != 0 && static_cast<const bool*>(leaves.tags.data)[leaves.tags.offset_of(place(i))])
        tagged |= 1U << i;
    }
  }

  __device__ __forceinline__ Cell operator()(Triple at) const {
    const int i = (at.at[0] * edge + at.at[1]) * edge + at.at[2];
    return (present >> i & 1) != 0 ? Cell::of(values[i], (tagged >> i & 1) != 0) : Cell{};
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
  return summarise<Axes, Level, true, double>(descent.leaves.rule, {},
                                              LoadedElements<Axes, Level>(descent.leaves, cell));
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

/// Stores or paints a leaf, and gives its error.
__device__ __forceinline__ int64_t put_leaf(const Descent& descent, uint32_t row, int level, Triple cell,
                                            const Cell& summary) {
  if (!descent.leaves.paints()) return descent.leaves.write(row, level, cell, summary);
  // Larger leaves are painted by a thread for each element.
  if (level < descent.brick_level) descent.leaves.paint(level, cell, summary);
  return 0;
}

/// What a thread block has found.
struct Tally {
  unsigned long long error;
  uint32_t leaves;
  uint32_t single_elements;
  uint32_t branches;
  Gathered gathered;
};

/// Puts the cell if it is a leaf, or its elements if it splits into those, and gives -1. Otherwise gives its place
/// among the thread block's branches. The tally is complete when it returns.
template <int Axes>
__device__ __forceinline__ int settle(const Descent& descent, int level, const Visit& visit, Tally& tally) {
  const bool splits = visit.summary.leaves > 0 && descent.leaves.rule.splits(level, visit.summary);
  const bool is_leaf = visit.summary.leaves > 0 && !splits;
  if (threadIdx.x == 0) tally = {};
  __syncthreads();
  unsigned long long error = is_leaf ? put_leaf(descent, visit.first_leaf, level, visit.cell, visit.summary) : 0;
  if (splits && level == 1) {
    const LoadedElements<Axes, 1> elements(descent.leaves, visit.cell);
    uint32_t row = visit.first_leaf;
#pragma unroll
    for (int child = 0; child < 1 << Axes; ++child) {
      const Cell element = elements(child_of({}, child));
      if (element.leaves > 0)
        error = max(error,
                    static_cast<unsigned long long>(put_leaf(descent, row++, 0, child_of(visit.cell, child), element)));
    }
    atomicAdd(&tally.single_elements, visit.summary.leaves);
  }
  for (int distance = 1; distance < 32; distance *= 2) error = max(error, __shfl_xor_sync(~0U, error, distance));
  if (threadIdx.x % 32 == 0 && error > 0) atomicMax(&tally.error, error);
  if (is_leaf) atomicAdd(&tally.leaves, 1);
  const int place = splits && level > 1 ? static_cast<int>(atomicAdd(&tally.branches, 1)) : -1;
  __syncthreads();
  if (threadIdx.x != 0 || descent.leaves.paints()) return place;
  auto* state = reinterpret_cast<unsigned long long*>(descent.leaves.state);
  if (tally.error > 0) atomicMax(state + error_word, tally.error);
  if (tally.leaves > 0) atomicAdd(state + first_level_word + level, tally.leaves);
  if (tally.single_elements > 0) atomicAdd(state + first_level_word, tally.single_elements);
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
          : visit_child<Axes>(descent, level, branch < count ? descent.branches[(level + 1) % 2] + branch : nullptr);
  const int place = settle<Axes>(descent, level, visit, tally);
  if (level <= 1) return 0;
  if (threadIdx.x == 0) tally.gathered = report_items(descent.gatherings[level], tally.branches);
  __syncthreads();
  if (place >= 0)
    descent.branches[level % 2][tally.gathered.first + place] = {
        CellGrid(descent.leaves.input.extents, level).number_of(visit.cell), visit.first_leaf};
  return threadIdx.x == 0 ? tally.gathered.total : 0;
}

}  // namespace slabflow
