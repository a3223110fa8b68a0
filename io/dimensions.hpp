// The dimensions that the arrays of one file share, as netCDF and xarray understand them.
#pragma once

#include <functional>

#include "core/base/output.hpp"

namespace slabflow {

struct Dimension {
  std::string name;
  Index length = 0;
  Axis axis;
  /// An array of the file has its name and holds its coordinates, so the format is to write none.
  bool has_array = false;

  bool needs_coordinates() const { return !has_array && axis.has_coordinates() && length <= most_coordinates; }
  /// The attributes of its coordinates.
  std::map<std::string, std::string> attributes() const;
};

/// The attributes that say what the values of an array are.
std::map<std::string, std::string> attributes_for(const Annotation& annotation);

/// Gives each array without a path of its own one at the top of the file: `step.result` becomes `step_result`.
void flatten_paths(OutputSpec& output);
/// Refuses two arrays at one path, or one inside another.
void check_paths(const OutputSpec& output);

/// Axes of one name share a dimension if they have the same length and coordinates. Others get `_2` and so on.
class Dimensions {
 public:
  enum class Place { free, holds_coordinates, taken };
  /// Says what a file has, beside the saved arrays, under the name of a new dimension.
  using Look = std::function<Place(const Dimension&)>;

  Dimensions(std::span<const SavedArray> arrays, Look look) : arrays_(arrays), look_(std::move(look)) {}

  /// Gives the position in all() of each of an array's axes.
  std::vector<size_t> add(const SavedArray& array);
  const std::vector<Dimension>& all() const { return all_; }

 private:
  Place place_of(const Dimension& dimension) const;

  std::span<const SavedArray> arrays_;
  Look look_;
  std::vector<Dimension> all_;
};

}  // namespace slabflow
