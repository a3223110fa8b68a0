#pragma once

#include "plugins/filter/cascade.hpp"

namespace slabflow {

/// The elements of an order filter's window.
struct Footprint {
  Reach reach;
  /// The offsets of the window's elements in C order, or nothing if the job asks for the whole box.
  std::optional<std::vector<Offset>> members;

  /// `size`, `footprint` and `skip_nan`.
  static std::vector<Option> options();
  static Footprint of(const Request& request);
  /// Hands the step's window, mode and `cval` on to a step of its expansion.
  static std::vector<Setting> own_settings();

  /// Turned about its centre, as a dilation has it.
  Footprint mirrored() const;
  std::vector<Offset> offsets() const;
  /// Gives the recipe that finds the least or the greatest element under this footprint.
  Recipe extreme(const Array& input, Join join) const;
};

}  // namespace slabflow
