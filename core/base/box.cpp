#include "core/base/box.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace slabflow {

std::string describe(const Coords& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Coords prepended(Index first, const Coords& others) {
  Coords all{first};
  for (const Index other : others) all.push_back(other);
  return all;
}

bool is_addressable(const Coords& shape) {
  long double elements = 1;
  for (const Index length : shape)
    elements *= length < 0 ? HUGE_VALL : static_cast<long double>(std::max<Index>(length, 1));
  return elements <= 0x1p56L;
}

Coords dense_strides(const Coords& shape) {
  Coords strides = shape;
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Coords Box::shape() const {
  Coords extents = lo;
  for (int axis = 0; axis < axes(); ++axis) extents[axis] = extent(axis);
  return extents;
}

bool Box::contains(const Box& other) const { return other.empty() || intersection(*this, other) == other; }

Box Box::grown(const Coords& before, const Coords& after) const {
  Box box = *this;
  for (int axis = 0; axis < axes(); ++axis) {
    box.lo[axis] -= before[axis];
    box.hi[axis] += after[axis];
  }
  return box;
}

Box Box::with_range(int axis, Index from, Index to) const {
  Box box = *this;
  box.lo[axis] = from;
  box.hi[axis] = to;
  return box;
}

Box intersection(const Box& a, const Box& b) {
  Box box = a;
  for (int axis = 0; axis < a.axes(); ++axis) {
    box.lo[axis] = std::max(a.lo[axis], b.lo[axis]);
    box.hi[axis] = std::max(box.lo[axis], std::min(a.hi[axis], b.hi[axis]));
  }
  return box;
}

Box hull(const Box& a, const Box& b) {
  Box box = a;
  for (int axis = 0; axis < a.axes(); ++axis) {
    box.lo[axis] = std::min(a.lo[axis], b.lo[axis]);
    box.hi[axis] = std::max(a.hi[axis], b.hi[axis]);
  }
  return box;
}

std::vector<Box> difference(const Box& a, const Box& b) {
  if (a.empty()) return {};
  const Box common = intersection(a, b);
  if (common.empty()) return {a};
  std::vector<Box> boxes;
  Box rest = a;
  for (int axis = 0; axis < a.axes(); ++axis) {
    if (a.lo[axis] < common.lo[axis]) boxes.push_back(rest.with_range(axis, a.lo[axis], common.lo[axis]));
    if (common.hi[axis] < a.hi[axis]) boxes.push_back(rest.with_range(axis, common.hi[axis], a.hi[axis]));
    rest = rest.with_range(axis, common.lo[axis], common.hi[axis]);
  }
  return boxes;
}

BoxGrid::BoxGrid(const Box& box, const Coords& cell, const Coords& anchor)
    : box_(box), cell_(cell), first_(anchor), counts_(cell) {
  for (int axis = 0; axis < box.axes(); ++axis) {
    cell_[axis] = std::max<Index>(cell[axis], 1);
    first_[axis] += round_down(box.lo[axis] - anchor[axis], cell_[axis]);
    counts_[axis] = box.extent(axis) == 0 ? 0 : ceil_div(box.hi[axis] - first_[axis], cell_[axis]);
  }
}

Box BoxGrid::operator[](Index number) const {
  Box cell = box_;
  for (int axis = box_.axes() - 1; axis >= 0; --axis) {
    cell.lo[axis] = first_[axis] + number % counts_[axis] * cell_[axis];
    cell.hi[axis] = cell.lo[axis] + cell_[axis];
    number /= counts_[axis];
  }
  return intersection(cell, box_);
}

Coords contiguous_cell(const Coords& shape, const Coords& granule, Index elements) {
  Coords cell = granule;
  Coords held = granule;
  for (int axis = 0; axis < shape.size(); ++axis) held[axis] = std::clamp<Index>(shape[axis], 1, granule[axis]);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const Index room = elements / (held.product() / held[axis]);
    if (room < shape[axis]) {
      cell[axis] = std::max(granule[axis], round_down(room, granule[axis]));
      break;
    }
    // One granule more, so that a box that starts between granules is still not cut.
    cell[axis] = round_up(shape[axis], granule[axis]) + granule[axis];
    held[axis] = std::max<Index>(shape[axis], 1);
  }
  return cell;
}

}  // namespace slabflow
