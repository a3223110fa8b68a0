#include "core/graph/access.hpp"

namespace slabflow {

Access Access::around(const Coords& reach) {
  Access access{{}, true};
  for (int axis = 0; axis < reach.size(); ++axis) access.axes.push_back({axis, 1, -reach[axis], reach[axis]});
  return access;
}

Coords Access::reach() const {
  Coords reach;
  for (const AxisAccess& axis : axes) reach.push_back(axis.high);
  return reach;
}

Box Access::needed(const Box& result) const {
  Box box;
  for (const AxisAccess& axis : axes) {
    const Index lo = axis.from < 0 ? 0 : result.lo[axis.from];
    const Index hi = axis.from < 0 ? 0 : result.hi[axis.from];
    box.lo.push_back(axis.positions ? (*axis.positions)[lo] : lo * axis.scale + axis.low);
    box.hi.push_back(axis.positions ? (*axis.positions)[hi - 1] + 1 : hi * axis.scale + axis.high);
  }
  return box;
}

Coords Access::needed_extents(const Coords& result) const {
  Coords extents;
  for (const AxisAccess& axis : axes) {
    const Index length = axis.from < 0 ? 0 : result[axis.from];
    Index extent = axis.positions ? 0 : length * axis.scale + axis.high - axis.low;
    for (Index end = length; axis.positions && length > 0 && end <= std::ssize(*axis.positions); ++end) {
      extent = std::max(extent, (*axis.positions)[end - 1] + 1 - (*axis.positions)[end - length]);
    }
    extents.push_back(std::max<Index>(extent, 0));
  }
  return extents;
}

}  // namespace slabflow
