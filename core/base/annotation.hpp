// What the axes and the values of an array stand for. None of it changes a value.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/base/host_array.hpp"

namespace slabflow {

/// Every rank holds the listed coordinates of an axis, so a longer axis has none.
inline constexpr Index most_coordinates = 1 << 24;

/// Element i lies at origin + i * spacing.
struct EvenSpacing {
  double spacing = 1;
  double origin = 0;
  bool operator==(const EvenSpacing&) const = default;
};

struct Axis {
  std::string name{};
  std::string unit{};
  /// Further attributes of its coordinates, such as CF's `calendar`.
  std::map<std::string, std::string> attributes{};
  /// At most one of these two is set.
  std::optional<EvenSpacing> even{};
  std::shared_ptr<const HostArray> listed{};
  /// If it is not -1, the true coordinates are those at the positions that this node of the graph finds during the run.
  int picked_by = -1;

  bool has_coordinates() const { return (even || listed) && picked_by < 0; }
  bool is_blank() const { return name.empty() && !has_coordinates(); }
  /// These three are for an axis that has coordinates.
  double coordinate(Index position) const;
  HostArray coordinates(Index length) const;
  /// Nothing unless they are evenly spaced, as far as their type can tell.
  std::optional<EvenSpacing> as_even() const;
  bool has_coordinates_of(const Axis& other) const;

  Axis name_only() const { return {name}; }
  /// The axis of an array of this length. A file may list more coordinates than that, or too few to be of use.
  Axis fitted_to(Index length) const {
    return listed && listed->shape()[0] < length ? name_only() : sampled(0, 1, length);
  }
  /// The axis whose element i lies at the position first + i * step of this one, or between two of them.
  Axis sampled(double first, double step, Index length) const;
  /// Negative positions count from the end. One that is out of range leaves only the name.
  Axis picked(const HostArray& positions, Index own_length) const;
};

struct Annotation {
  std::vector<Axis> axes{};
  std::string units{};
  std::string long_name{};
  std::string calendar{};  ///< of values that count time
  /// The array has one axis, and its values are that axis's coordinates.
  bool is_coordinate = false;

  /// -1 if there is none of that name.
  int axis_named(std::string_view name) const;
  std::vector<std::string> names() const;
};

/// Such as `K; time (days since 2000-01-01), z (every 0.5 µm), -`. Empty if nothing is known.
std::string describe(const Annotation& annotation);

/// What a job's `dims`, `spacing` and `unit` say. Each list is empty, or has an entry for each axis.
struct StatedAxes {
  std::vector<std::string> names{};
  std::vector<std::optional<double>> spacings{};
  std::vector<std::optional<std::string>> units{};

  void apply_to(Annotation& annotation) const;
};

}  // namespace slabflow
