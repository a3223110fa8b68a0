#include "plugins/refine/descent.cuh"

namespace slabflow {
namespace {

__global__ void summarise_level(const Cell* children, Cell* parents, Triple extents, int axes, Rule rule, int level) {
  const CellGrid grid(extents, level);
  const CellGrid below(extents, level - 1);
  const int32_t number = blockIdx.x * grid_threads + threadIdx.x;
  if (number >= grid.size()) return;
  const Triple cell = grid.cell_of(number);
  Cell summary;
#pragma unroll
  for (int child = 0; child < 8; ++child) {
    if (child < 1 << axes && below.holds(child_of(cell, child)))
      summary.absorb(children[below.number_of(child_of(cell, child))]);
  }
  if (!rule.splits(level, summary)) summary.leaves = 1;
  parents[number] = summary;
}

/// It also clears the counters that the descent will use.
__global__ void list_leaf_counts(const __grid_constant__ Descent descent, int32_t roots) {
  const int32_t root = blockIdx.x * grid_threads + threadIdx.x;
  if (root < roots) descent.first_leaves[root] = descent.cells[descent.leaves.rule.root_level][root].leaves;
  if (root <= highest_level) descent.gatherings[root] = {};
  if (root == 0) descent.first_leaves[roots] = *descent.status = 0;
}

/// The host queues this before the number of bricks is known, with enough thread blocks for all of them. On an H100,
/// the same grid takes longer as a child grid.
template <int Axes>
__global__ void __launch_bounds__(grid_threads, 4) open_listed_bricks(const __grid_constant__ Descent descent) {
  const uint32_t count = descent.gatherings[descent.brick_level].items;
  if (blockIdx.x >= blocks_for_bricks(count)) return;
  open_bricks<Axes>(descent, descent.branches_of(descent.brick_level), count);
}

template <int Axes>
__global__ void __launch_bounds__(grid_threads)
    descend(const __grid_constant__ Descent descent, int level, uint32_t count) {
  const uint32_t branches = descend_one_level<Axes>(descent, level, count);
  if (branches == 0) return;
  if (level == descent.brick_level) return;
  descend<Axes>
      <<<blocks_for(int64_t{branches} << Axes), grid_threads, 0, cudaStreamTailLaunch>>>(descent, level - 1, branches);
  check_child_launch(descent.status);
}

/// Paints the elements of leaves that are bricks or larger.
__global__ void paint_large_leaves(const __grid_constant__ Descent descent) {
  const Leaves& leaves = descent.leaves;
  const CellGrid elements(leaves.input.extents, 0);
  const int32_t number = blockIdx.x * grid_threads + threadIdx.x;
  if (number >= elements.size()) return;
  const Triple at = elements.cell_of(number);
  for (int level = leaves.rule.root_level; level >= descent.brick_level; --level) {
    const Triple cell{{at.at[0] >> level, at.at[1] >> level, at.at[2] >> level}};
    const Cell summary = descent.cells[level][CellGrid(leaves.input.extents, level).number_of(cell)];
    if (!leaves.rule.splits(level, summary))
      return leaves.paint_element(at, level, leaves.value_of(level, cell, summary));
  }
}

}  // namespace

void launch_ascent(const Descent& descent, void* stream) {
  const auto queue = static_cast<cudaStream_t>(stream);
  const Tile& input = descent.leaves.input;
  const Rule& rule = descent.leaves.rule;
  for (int level = descent.brick_level + 2; level <= rule.root_level; ++level) {
    summarise_level<<<blocks_for(CellGrid(input.extents, level).size()), grid_threads, 0, queue>>>(
        descent.cells[level - 1], descent.cells[level], input.extents, input.axes, rule, level);
  }
  const int32_t roots = CellGrid(input.extents, rule.root_level).size();
  list_leaf_counts<<<blocks_for(roots), grid_threads, 0, queue>>>(descent, roots);
  check_last_launch("summarise cells");
  scan_counts(descent.first_leaves, roots + 1, descent.scan_scratch, stream);
}

void launch_descent(const Descent& descent, void* stream) {
  const auto queue = static_cast<cudaStream_t>(stream);
  const Tile& input = descent.leaves.input;
  const int level = descent.leaves.rule.root_level;
  const auto kernel = input.axes == 1 ? descend<1> : (input.axes == 2 ? descend<2> : descend<3>);
  kernel<<<blocks_for(CellGrid(input.extents, level).size()), grid_threads, 0, queue>>>(descent, level, 0);
  const auto opener =
      input.axes == 1 ? open_listed_bricks<1> : (input.axes == 2 ? open_listed_bricks<2> : open_listed_bricks<3>);
  opener<<<blocks_for_bricks(CellGrid(input.extents, descent.brick_level).size()), grid_threads, 0, queue>>>(descent);
  if (descent.leaves.paints())
    paint_large_leaves<<<blocks_for(CellGrid(input.extents, 0).size()), grid_threads, 0, queue>>>(descent);
  check_last_launch("walk down the tree");
}

}  // namespace slabflow
