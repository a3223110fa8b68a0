// Decides which arrays must be complete before the steps that read them begin.
#pragma once

#include <set>

#include "core/plan/plan.hpp"

namespace slabflow {

enum class Cut { no, preferred, forced };

/// The nodes that outputs, printed scalars and pinned arrays depend on.
std::vector<bool> live_nodes(const Graph& graph, const std::vector<NodeId>& pinned);

std::vector<Cut> choose_cuts(const Graph& graph, const Plan& plan, const std::set<NodeId>& not_kept,
                             double block_elements);

/// The axes along which this node wraps its input.
AxisSet wrapped_axes(const Node& node);

}  // namespace slabflow
