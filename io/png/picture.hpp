#pragma once

#include <optional>

#include "core/base/host_array.hpp"
#include "io/value_scale.hpp"

namespace slabflow::png {

/// Rows of pixels, each with a byte of red, green and blue.
struct Image {
  Index width = 0;
  Index height = 0;
  std::vector<uint8_t> pixels{};

  /// The bytes of the file.
  std::vector<std::byte> encoded() const;
};

/// The values that get the darkest and the lightest colour.
using Range = std::pair<double, double>;

/// Samples of an array with one axis or two. A third axis is red, green and blue.
struct Picture {
  struct Tree {
    HostArray levels;  ///< each sample's depth below its root
    Index root_edge = 1;
    Index stride = 1;  ///< the elements from one sample to the next
  };

  HostArray values;
  ValueScale scale;
  bool gray = false;
  std::optional<Tree> tree{};
  /// Each label but 0 gets a colour of its own, through which the values show.
  std::optional<HostArray> labels{};
  /// If this is false, the labels lie on black.
  bool shows_values = true;

  /// A small picture is enlarged by a whole factor, up to an edge of `enlarged_edge` pixels.
  Image drawn(Range range, Index enlarged_edge) const;
};

/// Gives the range that the job states, or else that of the finite values of all pictures. The outermost thousandth at
/// each end is left out, so that a hot pixel does not flatten the rest.
Range shown_range(std::span<const Picture> pictures);

}  // namespace slabflow::png
