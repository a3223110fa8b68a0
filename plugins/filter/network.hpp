// Selection networks that give the medians of a tile of neighbouring windows, sharing the work on what they overlap in.
#pragma once

#include "plugins/filter/reach.hpp"

namespace slabflow {

struct Network {
  struct Node {
    enum class Kind { element, least, greatest };
    Kind kind = Kind::element;
    int a = 0;  ///< an earlier node, or for an element its position in `elements`
    int b = 0;
  };
  struct Result {
    Offset offset;
    int node;
  };

  std::vector<Offset> elements;  ///< counted from the tile's first
  std::vector<Node> nodes;
  std::vector<Result> results;  ///< in C order
};

/// The shortest network found for a tile whose edges are powers of two.
Network median_network(const Reach& window, const Offset& tile, int axes);

}  // namespace slabflow
