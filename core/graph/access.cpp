#include "core/graph/access.hpp"

namespace slabflow {

namespace {

/// The range that these entries of a mapping read. A position outside the axis is for the kernel to report.
std::pair<Index, Index> range_of(const AxisAccess::Mapping& mapping, Index first, Index end) {
  const std::vector<Index>& list = mapping.positions->list.words();
  const auto inside = [&](Index position) {
    return std::clamp<Index>(position < 0 ? position + mapping.length : position, 0,
                             std::max<Index>(mapping.length - 1, 0));
  };
  std::pair range{inside(list[first]), inside(list[mapping.positions->ascends ? end - 1 : first]) + 1};
  for (Index i = first; !mapping.positions->ascends && i < end; ++i)
    range = {std::min(range.first, inside(list[i])), std::max(range.second, inside(list[i]) + 1)};
  return range;
}

/// Gives an upper bound on the width of the range that any `entries` neighbouring entries of a mapping read.
Index widest_range(const AxisAccess::Mapping& mapping, Index entries) {
  const Index count = std::ssize(mapping.positions->list.words());
  // Any such entries lie within two neighbouring stretches of their length.
  const bool is_exact = mapping.positions->ascends || entries == 1;
  Index widest = 0;
  for (Index first = 0; entries > 0 && first < count; first += is_exact ? 1 : entries) {
    const auto [lo, hi] = range_of(mapping, first, std::min(first + (is_exact ? 1 : 2) * entries, count));
    widest = std::max(widest, hi - lo);
  }
  return widest;
}

/// A kernel may round a slanted position otherwise than the plan does.
constexpr Index slant_margin = 1;

std::pair<Index, Index> slanted_range(const AxisAccess& axis, const AxisAccess::Slant& slant, const Box& result) {
  double least = slant.offset;
  double greatest = slant.offset;
  for (int i = 0; i < result.axes(); ++i) {
    const double slope = slant.slopes.at(i);
    least += slope * static_cast<double>(slope > 0 ? result.lo[i] : result.hi[i] - 1);
    greatest += slope * static_cast<double>(slope > 0 ? result.hi[i] - 1 : result.lo[i]);
  }
  const auto inside = [&](double position, Index more) {
    const auto last = static_cast<double>(std::max<Index>(slant.length - 1, 0));
    return static_cast<Index>(std::clamp(std::floor(position) + static_cast<double>(more), 0.0, last));
  };
  return {inside(least, axis.low - slant_margin), inside(greatest, axis.high - 1 + slant_margin) + 1};
}

Index widest_slanted_range(const AxisAccess& axis, const AxisAccess::Slant& slant, const Coords& result) {
  auto width = static_cast<double>(axis.count() + 2 * slant_margin + 2);
  for (int i = 0; i < result.size(); ++i)
    width += std::abs(slant.slopes.at(i)) * static_cast<double>(std::max<Index>(result[i] - 1, 0));
  return static_cast<Index>(std::min(width, static_cast<double>(slant.length)));
}

}  // namespace

Positions::Positions(HostArray values) : list(std::move(values)) {
  if (list.dtype() != SLABFLOW_INT64) {
    HostArray wide(SLABFLOW_INT64, list.shape());
    for (Index i = 0; i < list.shape()[0]; ++i) wide.words()[i] = list.get<Index>(i);
    list = std::move(wide);
  }
  ascends = std::ranges::is_sorted(list.words()) && (list.words().empty() || list.words()[0] >= 0);
}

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

bool Access::is_mapped() const {
  return std::ranges::any_of(axes, [](const AxisAccess& axis) { return axis.mapping.has_value(); });
}

const AxisAccess* Access::layered_axis() const {
  const auto found = std::ranges::find_if(axes, &AxisAccess::in_layers);
  return found == axes.end() ? nullptr : &*found;
}

Access Access::layer(Index number, Index thickness) const {
  Access part = *this;
  for (AxisAccess& axis : part.axes) {
    if (!axis.in_layers) continue;
    axis.high -= std::max<Index>(axis.count() - (number + 1) * thickness, 0);
    axis.low += number * thickness;
  }
  return part;
}

std::optional<Coords> Access::cell() const {
  Coords edges;
  for (const AxisAccess& axis : axes) {
    // It may read only the beginning of its cell, as a selection with a step does.
    const AxisAccess within{edges.size(), axis.scale, 0, std::min<Index>(axis.high, 0)};
    if (support || axis.scale < 1 || axis != within) return std::nullopt;
    edges.push_back(axis.scale);
  }
  return edges;
}

Box Access::needed(const Box& result) const {
  const Box reader = support ? intersection(result, *support) : result;
  Box box;
  for (const AxisAccess& axis : axes) {
    const Index lo = axis.from < 0 ? 0 : reader.lo[axis.from];
    const Index hi = axis.from < 0 ? 0 : reader.hi[axis.from];
    if (axis.slant || (axis.mapping && axis.mapping->positions)) {
      const auto [first, end] = axis.slant ? slanted_range(axis, *axis.slant, reader) : range_of(*axis.mapping, lo, hi);
      box.lo.push_back(first);
      box.hi.push_back(end);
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
    Index extent = length * std::abs(axis.scale) + axis.high - axis.low;
    if (axis.divisor > 1 && extent > 0) extent = ceil_div(extent - 1, axis.divisor) + 1;
    if (axis.mapping && axis.mapping->positions) extent = widest_range(*axis.mapping, length);
    if (axis.slant) extent = widest_slanted_range(axis, *axis.slant, result);
    extents.push_back(std::max<Index>(extent, 0));
  }
  return extents;
}

}  // namespace slabflow
