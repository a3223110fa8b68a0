// What a TIFF file holds beside its elements, which come first. libtiff could only write them itself.
#pragma once

#include "io/framed_sink.hpp"
#include "io/tiff/calibration.hpp"

namespace slabflow::tif {

inline constexpr Index head_bytes = 256;

/// The last two axes make a page. If the array has_colours, its last axis holds those, and the two before it make a
/// page.
PageForm form_of(const SavedArray& array);

/// The strips of all pages, which lie one after another from `head_bytes` on.
struct Strips {
  Index rows = 0;
  std::vector<Index> bytes;
  bool are_deflated = false;
};

Frame frame_of(const PageForm& form, const Strips& strips, const Description& description);

}  // namespace slabflow::tif
