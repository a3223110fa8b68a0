// What a picture shows. A file has one panel, and the sheet of a sweep has one for each point.
#pragma once

#include "core/base/output.hpp"

namespace slabflow::png {

inline constexpr Option colormap_option{.name = "colormap", .kind = SLABFLOW_OPTION_CHOICE, .choices = "color gray"};
inline constexpr Option labels_option{.name = "labels", .kind = SLABFLOW_OPTION_FLAG};
inline constexpr Option plane_option{.name = "plane", .kind = SLABFLOW_OPTION_TEXT};

/// The most samples along an edge of a picture that is alone.
inline constexpr Index longest_edge = 1536;

struct Panel {
  std::vector<SavedArray> arrays;
  std::vector<SavedStep> steps;
  FormatOptions options;
  Index most_samples = longest_edge;

  bool is_tree() const { return steps.size() == 1 && steps[0].is_tree(); }
  bool has_labels() const { return options.number(labels_option.name, 0) != 0; }
  /// Leaves the arrays that are drawn, each with the selection of its samples. Throws UserError.
  void lay_out();
  /// In the picture of a tree, this many elements lie from one sample to the next.
  Index tree_stride() const;
};

/// Gives an output's panels, whose arrays follow one another as they do in the output.
std::vector<Panel> panels_of(const OutputSpec& output);
Index columns_for(size_t panels);

}  // namespace slabflow::png
