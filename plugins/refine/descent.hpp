// refine on the GPU. Summaries, with the number of leaves under each cell, are built from the bricks up. Then the tree
// is walked down with a grid for each level: it writes that level's leaves straight to their rows, gathers the cells
// that split, and launches the child grid for those. A last grid, which waits in the stream, opens the bricks that
// split and does all their levels at once. The host is not asked between levels.
#pragma once

#include "plugins/refine/child_grids.hpp"
#include "plugins/refine/leaves.hpp"

namespace slabflow {

/// A cell that splits.
struct Branch {
  int32_t number;
  uint32_t first_leaf;
};

struct Descent {
  Leaves leaves;
  int32_t brick_level;
  Cell* cells[highest_level + 1];  ///< from the bricks to the roots
  /// The number of leaves before each root, and then their total. `status` is the next word, so that one download
  /// fetches both. It holds the status of launches from the device.
  uint32_t* first_leaves;
  uint32_t* status;
  Gathering* gatherings;  ///< for each level
  Branch* branches[2];    ///< of the bricks, of the level above, and so on in turn
  void* scan_scratch;

  SLABFLOW_INLINE Branch* branches_of(int level) const { return branches[(level - brick_level) % 2]; }

  /// Sets all members but `leaves`, with their arrays in the workspace.
  void lay_out(WorkspaceLayout& workspace, Triple extents, int axes, int root_level) {
    brick_level = std::min(brick_level_for(axes), root_level);
    for (int level = brick_level; level <= root_level; ++level)
      cells[level] = workspace.take<Cell>(CellGrid(extents, level).size());
    const Index roots = CellGrid(extents, root_level).size();
    first_leaves = workspace.take<uint32_t>(roots + 2);
    status = bits_as<uint32_t*>(bits_as<uintptr_t>(first_leaves) + (roots + 1) * sizeof(uint32_t));
    gatherings = workspace.take<Gathering>(highest_level + 1);
    branches[1] = workspace.take<Branch>(CellGrid(extents, brick_level + 1).size());
    branches[0] = workspace.take<Branch>(CellGrid(extents, brick_level).size());
    scan_scratch = workspace.take<std::byte>(scan_scratch_bytes(roots + 1));
  }
};

/// Summarises the levels above the bricks' parents, and numbers the leaves.
void launch_ascent(const Descent& descent, void* stream);
void launch_descent(const Descent& descent, void* stream);

}  // namespace slabflow
