#include "core/base/region.hpp"

namespace slabflow {

Box Region::positions_in(const Box& box) const {
  Box positions = Box::whole(count);
  for (int axis = 0; axis < count.size(); ++axis) {
    const auto position = [&](Index index) {
      return std::clamp<Index>(ceil_div(index - start[axis], step[axis]), 0, count[axis]);
    };
    positions = positions.with_range(axis, position(box.lo[axis]), position(box.hi[axis]));
  }
  return positions;
}

Region Region::part(const Box& positions) const {
  Region region{start, step, positions.shape()};
  for (int axis = 0; axis < count.size(); ++axis) region.start[axis] += positions.lo[axis] * step[axis];
  return region;
}

View Region::within(const View& view) const {
  View elements{view.at({start, start}).data, view.dtype, Box::whole(count), view.strides};
  for (int axis = 0; axis < count.size(); ++axis) elements.strides[axis] *= step[axis];
  return elements;
}

}  // namespace slabflow
