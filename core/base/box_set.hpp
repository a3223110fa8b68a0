// Sets of elements, as disjoint boxes.
#pragma once

#include "core/base/box.hpp"

namespace slabflow {

using BoxSet = std::vector<Box>;

BoxSet without(BoxSet boxes, const BoxSet& removed);
/// The first `count` cells of a grid.
BoxSet first_cells(const BoxGrid& grid, Index count);
/// Joins boxes that make a box together.
BoxSet coalesced(BoxSet boxes);
}  // namespace slabflow
