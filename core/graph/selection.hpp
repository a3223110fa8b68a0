#pragma once

#include <string_view>

#include "core/base/region.hpp"
#include "core/graph/access.hpp"

namespace slabflow {

/// NumPy slicing of an array.
struct Selection {
  Coords shape;  ///< of the result
  /// The step of each slice is the `scale` of its axis.
  Access access;
  /// The greatest lengths that the same text selects from this array or from a shorter one.
  Coords bound{};

  static Selection everything(const Coords& shape);
  /// Throws UserError, without a place.
  static Selection parse(std::string_view text, const Coords& shape);

  /// A warning, if the text probably means something else.
  static std::optional<std::string> doubt_about(std::string_view text);
  /// Makes negative steps positive, as region() needs them. If there were any, it gives the text of a second selection
  /// that reverses those axes.
  std::optional<std::string> turn_forwards();
  /// The elements of the array that make this box of the result, in the same order.
  Region region(const Box& box) const;
  /// Gives the rough shape of the part of the result that comes from one stored chunk.
  Coords chunk(const Coords& stored) const;
};

}  // namespace slabflow
