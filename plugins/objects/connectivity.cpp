#include "plugins/objects/connectivity.hpp"

#include "slabflow/private/text.hpp"

namespace slabflow {

AxisFlags chosen_axes(const Request& request) {
  array_input(request);
  AxisFlags axes;
  for (const double axis : request.numbers("axes")) axes.set(static_cast<size_t>(axis));
  if (axes.none()) throw OptionError("axes", "'axes' must name at least one axis");
  return axes;
}

Option axes_option(const char* help) {
  return {
      .name = "axes", .kind = SLABFLOW_OPTION_AXIS, .flags = SLABFLOW_OPTION_LIST, .default_text = "all", .help = help};
}

std::vector<Option> Connectivity::options() {
  return {{.name = "connectivity",
           .kind = SLABFLOW_OPTION_INTEGER,
           .default_text = "1",
           .minimum = 1,
           .help = "Which elements count as neighbours: those one step apart along up to this many axes. In a volume, "
                   "1 joins faces, 2 also edges, and 3 also corners."},
          axes_option("The axes along which elements connect. Slices along the other axes are treated separately, so "
                      "[1, 2] works frame by frame.")};
}

Connectivity Connectivity::of(const Request& request) {
  const AxisFlags axes = chosen_axes(request);
  const Index order = request.integer("connectivity");
  if (std::cmp_greater(order, axes.count())) {
    throw OptionError(
        "connectivity",
        joined("'connectivity' counts axes, not neighbours, so it may be ", axes.count(), " at most, not ", order,
               "; 1 joins elements that share a face, and the greatest value joins all that touch"));
  }
  return {request.input().ndim, axes, static_cast<int>(order)};
}

std::vector<Point> Connectivity::steps() const {
  PointBox around{ndim};
  for (int axis = 0; axis < ndim; ++axis) {
    around.first[axis] = axes[axis] ? -1 : 0;
    around.end[axis] = axes[axis] ? 2 : 1;
  }
  std::vector<Point> steps;
  around.for_each([&](const Point& step) {
    if (axes_moved(step) > 0 && axes_moved(step) <= order) steps.push_back(step);
  });
  return steps;
}

std::string declare_neighbours(const std::vector<Point>& steps, int ndim) {
  std::string text = joined("__device__ constexpr Steps<", ndim, ", ", steps.size(), "> neighbours{{");
  for (const Point& step : steps) {
    for (int axis = 0; axis < ndim; ++axis) append(text, step[axis], ",");
  }
  return text + "}};\n";
}

}  // namespace slabflow
