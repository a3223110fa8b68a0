#pragma once

#include "core/execute/bound_pass.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {

/// Where a lane has the arrays of a tile.
struct TileMemory {
  const Box& tile;
  std::span<const TaskRegion> regions;
  std::span<const View> tasks;
  std::span<const View> targets;  ///< of the roots that are no reductions
  std::byte* arena;
};

/// Launches the kernel of a fusion for the tasks that the tile needs, and for the roots that have work left in it.
void run_fusion(const BoundPass& bound, size_t index, const ThreadResources& at, const TileMemory& memory);

}  // namespace slabflow
