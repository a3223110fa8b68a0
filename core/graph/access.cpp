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
  const Box reader = support ? intersection(result, *support) : result;
  Box box;
  for (const AxisAccess& axis : axes) {
    const Index lo = axis.from < 0 ? 0 : reader.lo[axis.from];
    const Index hi = axis.from < 0 ? 0 : reader.hi[axis.from];
    if (axis.positions) {
      box.lo.push_back((*axis.positions)[lo]);
      box.hi.push_back((*axis.positions)[hi - 1] + 1);
      continue;
    }
    const Index start = (axis.scale > 0 ? lo : hi - 1) * axis.scale + axis.low;
    const Index end = (axis.scale > 0 ? hi : lo - 1) * axis.scale + axis.high;
    box.lo.push_back(axis.divisor == 1 ? start : round_down(start, axis.divisor) / axis.divisor);
    box.hi.push_back(axis.divisor == 1 ? end : round_up(end, axis.divisor) / axis.divisor);
  }
  return box;
}

Coords Access::needed_extents(const Coords& result) const {
  Coords extents;
  for (const AxisAccess& axis : axes) {
    Index length = axis.from < 0 ? 0 : result[axis.from];
    if (support && axis.from >= 0) length = std::min(length, support->extent(axis.from));
    Index extent = axis.positions ? 0 : length * std::abs(axis.scale) + axis.high - axis.low;
    if (axis.divisor > 1 && extent > 0) extent = ceil_div(extent - 1, axis.divisor) + 1;
    for (Index end = length; axis.positions && length > 0 && end <= std::ssize(*axis.positions); ++end) {
      extent = std::max(extent, (*axis.positions)[end - 1] + 1 - (*axis.positions)[end - length]);
    }
    extents.push_back(std::max<Index>(extent, 0));
  }
  return extents;
}

}  // namespace slabflow
