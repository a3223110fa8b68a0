// How the pages of a file make arrays. Shapes are those that tifffile gives.
#pragma once

#include <map>

#include "io/tiff/calibration.hpp"

namespace slabflow::tif {

struct Series {
  Coords shape;
  /// The axes from this one on are a page's, but for any of length 1.
  int page_axis = 0;
  /// In C order. If one stands for several, the others follow its elements in the file.
  std::vector<size_t> pages;
  std::string note;
  std::string problem;       ///< why it cannot be read, if it cannot
  std::vector<Axis> axes{};  ///< none if they have no names

  /// `lengths` end with the shape of a page. If they do not, it has a problem.
  static Series of(const std::vector<Index>& lengths, const PageForm& form, std::string note);
  Index page_count() const { return Coords(std::span(shape.begin(), page_axis)).product(); }
};

/// Groups the pages into series by what the first page says of the rest. `name` is the file's.
std::vector<Series> find_series(const std::vector<Page>& pages, const std::string& name);
/// Gives one series for each form of page, and ignores the pages' descriptions.
std::vector<Series> plain_series(const std::vector<Page>& pages);
/// Stacks the series of a file that was appended to, one array at a time. Nothing unless they are all alike.
std::optional<Series> appended_series(const std::vector<Series>& all, const std::vector<Page>& pages);
/// Gives the series that the first page's OME-XML describes, or none if it has no such text.
std::vector<Series> ome_series(const std::vector<Page>& pages, const std::string& name);

/// The lines `name=value` of a description. There are none unless it is ImageJ's.
std::map<std::string, std::string> imagej_fields(const std::string& description);

/// The lengths above 1, and then the shape of a page.
std::vector<Index> stacked(const std::vector<Index>& lengths, const PageForm& form);

}  // namespace slabflow::tif
