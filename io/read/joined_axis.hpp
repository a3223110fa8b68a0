#pragma once

#include <nlohmann/json.hpp>

#include "core/base/annotation.hpp"

namespace slabflow {

/// What holds of the annotations of all files of a series, as far as they have been opened.
struct JoinedAnnotation {
  /// The coordinates along the axis on which the files are joined, in the first file's unit.
  std::vector<double> coordinates;
  /// The same, of the files that hold them in the first file's unit and type, if that is a 64-bit integer. A double
  /// would round a count of nanoseconds.
  std::vector<Index> whole_coordinates;
  unsigned differing_axes = 0;  ///< a bit for each axis whose coordinates do not hold for the whole
  /// Whether the values of all files have the same units.
  bool have_one_unit = true;

  /// `joined_axis` is the axis along which the files are joined, or -1 if they are stacked.
  void add_file(const Annotation& first, const Annotation& own, int joined_axis, Index length);
  void append(const JoinedAnnotation& later);
  Annotation of_whole(Annotation first, int joined_axis) const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JoinedAnnotation, coordinates, whole_coordinates, differing_axes, have_one_unit)

}  // namespace slabflow
