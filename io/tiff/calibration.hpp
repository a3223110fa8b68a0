// The names and spacings of an image's axes, as ImageJ and OME-XML describe them.
#pragma once

#include "core/base/output.hpp"
#include "io/tiff/pages.hpp"

namespace slabflow::tif {

/// An axis with one of the names t, c, z, y and x. A spacing that is not positive is left out.
Axis image_axis(char name, double spacing, const std::string& unit, double origin = 0);
/// Appends the axes of a page to those that it is stacked along. That of its samples is called s.
void add_page_axes(const PageForm& form, Axis y, Axis x, std::vector<Axis>& axes);

/// What the first page of a file says of the whole.
struct Description {
  std::string text;
  /// The pixels in one unit along y and x; 0 if they are not known.
  std::array<double, 2> resolution{};
  /// Why the array's axes are not in it, if a user would expect them.
  std::string loss{};
};

/// ImageJ's or OME's if that can hold the array, and otherwise tifffile's, which has only the shape.
Description description_of(const SavedArray& array, bool as_ome);

}  // namespace slabflow::tif
