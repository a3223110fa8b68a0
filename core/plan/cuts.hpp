// Decides which arrays must be complete before the steps that read them begin.
#pragma once

#include <set>

#include "core/plan/plan.hpp"

namespace slabflow {

/// What a root asks of the blocks of its pass, beyond its domain.
struct Sweep {
  AxisSet granules;  ///< the axes along which steps before it have a granule of their own
  Index span = 0;    ///< the same for steps that can take the same layers, and 0 for one that takes none

  bool can_join(const Sweep& other) const {
    return span == other.span && (granules.none() || other.granules.none() || granules == other.granules);
  }
};

struct Cuts {
  std::vector<std::optional<Keeping>> kept;  ///< by node
  std::vector<Sweep> sweeps;                 ///< by node
};

/// The nodes that outputs, printed scalars and pinned arrays depend on.
std::vector<bool> live_nodes(const Graph& graph, const std::vector<NodeId>& pinned);

Cuts choose_cuts(const Graph& graph, const Plan& plan, const std::set<NodeId>& not_kept, double block_elements);

/// The axes along which this node wraps its input.
AxisSet wrapped_axes(const Node& node);

}  // namespace slabflow
