#include "core/base/box_set.hpp"

#include <tuple>

namespace slabflow {

BoxSet without(BoxSet boxes, const BoxSet& removed) {
  for (const Box& hole : removed) {
    BoxSet rest;
    for (const Box& box : boxes) std::ranges::copy(difference(box, hole), std::back_inserter(rest));
    boxes = std::move(rest);
  }
  return boxes;
}

BoxSet first_cells(const BoxGrid& grid, Index count) {
  if (count <= 0 || grid.size() == 0) return {};
  Box rest = hull(grid[0], grid[grid.size() - 1]);
  if (count >= grid.size()) return {rest};
  const Box next = grid[count];
  BoxSet boxes;
  for (int axis = 0; axis < next.axes(); ++axis) {
    if (rest.lo[axis] < next.lo[axis]) boxes.push_back(rest.with_range(axis, rest.lo[axis], next.lo[axis]));
    rest = rest.with_range(axis, next.lo[axis], next.hi[axis]);
  }
  return boxes;
}

BoxSet coalesced(BoxSet boxes) {
  for (int axis = boxes.empty() ? 0 : boxes[0].axes(); axis-- > 0;) {
    const auto across = [&](const Box& box) { return box.with_range(axis, 0, 0); };
    std::ranges::sort(boxes, [&](const Box& a, const Box& b) {
      return std::tuple(across(a).lo, across(a).hi, a.lo[axis]) < std::tuple(across(b).lo, across(b).hi, b.lo[axis]);
    });
    BoxSet joined;
    for (const Box& box : boxes) {
      const bool continues =
          !joined.empty() && across(joined.back()) == across(box) && joined.back().hi[axis] == box.lo[axis];
      if (continues) joined.back().hi[axis] = box.hi[axis];
      if (!continues) joined.push_back(box);
    }
    boxes = std::move(joined);
  }
  return boxes;
}

}  // namespace slabflow
