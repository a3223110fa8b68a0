// What each task of a pass covers, for one block or for any block of some shape.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

struct TaskRegion {
  Box box;   ///< the elements that are loaded or computed; it passes the edge only along periodic axes
  Box room;  ///< with ghost cells
  bool needed = false;
};

/// Only roots that are due count. Without a `layer`, the regions are those of all layers.
std::vector<TaskRegion> regions_for(const Graph& graph, const Pass& pass, const Box& block,
                                    Occasions due = any_occasion, Index layer = none);

struct TaskExtents {
  Coords box;
  Coords room;
};

/// Upper bounds over all blocks of this shape, for one layer at a time unless `all_layers`.
std::vector<TaskExtents> extents_for(const Graph& graph, const Pass& pass, const Coords& block,
                                     bool all_layers = false);

/// The bytes that a reduce needs for each row that it may emit in its result `number`; 0 if that is no column.
Index column_row_bytes(const Node& reduce, int number);

}  // namespace slabflow
