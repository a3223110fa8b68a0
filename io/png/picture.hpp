#pragma once

#include <optional>

#include "core/base/host_array.hpp"

namespace slabflow::png {

/// Samples of an array with one axis or two, `stride` elements apart. A third axis is red, green and blue.
struct Picture {
  HostArray values;
  /// For a tree: each sample's depth below its root, and the edge of a root.
  std::optional<HostArray> levels;
  Index root_edge = 1;
  Index stride = 1;
  bool gray = false;
  /// Each but 0 has its own colour, through which the values show.
  std::optional<HostArray> labels{};
  /// Otherwise the labels lie on black.
  bool shows_values = true;

  /// The bytes of the file.
  std::vector<std::byte> encoded() const;
};

}  // namespace slabflow::png
