// Which elements are neighbours.
#pragma once

#include <bitset>

#include "slabflow/private/checks.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

extern const slabflow_source objects_headers[];

using AxisFlags = std::bitset<max_axes>;

/// The option `axes`, of which there must be one at least.
AxisFlags chosen_axes(const Request& request);
Option axes_option(const char* help);

struct Connectivity {
  int ndim = 0;
  AxisFlags axes;
  int order = 1;  ///< neighbours differ by 1 along up to so many of those axes

  /// `connectivity` and `axes`.
  static std::vector<Option> options();
  static Connectivity of(const Request& request);

  /// The steps to all neighbours in C order, so that the first half lead backwards.
  std::vector<Point> steps() const;
};

/// CUDA that declares these as `neighbours`, which is a Steps of steps.cuh.
std::string declare_neighbours(const std::vector<Point>& steps, int ndim);

/// The number of axes along which a step moves.
inline int axes_moved(const Point& step) { return max_axes - static_cast<int>(std::ranges::count(step, 0)); }

}  // namespace slabflow
