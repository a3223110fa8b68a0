// Decides which arrays must be complete before the steps that read them begin.
#pragma once

#include <set>

#include "core/plan/plan.hpp"

namespace slabflow {

/// The multiples at which an operation's blocks must begin.
struct Granule {
  std::array<Index, max_axes> edges{};  ///< 0 where a block may begin anywhere

  bool any() const { return *this != Granule{}; }
  bool operator==(const Granule&) const = default;
};

/// What a root asks of the blocks of its pass, beyond its domain.
struct BlockConstraints {
  Granule granule;  ///< of the steps before it
  Index span = 0;   ///< the same for steps that can take the same layers, and 0 for one that takes none

  bool can_join(const BlockConstraints& other) const {
    return span == other.span && (!granule.any() || !other.granule.any() || granule == other.granule);
  }
};

struct Cuts {
  std::vector<std::optional<Keeping>> kept;   ///< by node
  std::vector<BlockConstraints> constraints;  ///< by node
};

/// The nodes that outputs, printed scalars and pinned arrays depend on.
std::vector<bool> live_nodes(const Graph& graph, const std::vector<NodeId>& pinned);

Cuts choose_cuts(const Graph& graph, const Plan& plan, const std::set<NodeId>& not_kept, double block_elements);

/// The axes along which this node wraps its input.
AxisSet wrapped_axes(const Node& node);

/// The axes along which this node cannot be computed beyond the edge from inputs that go on periodically: those where
/// it has another mode, or reads other places than its own.
AxisSet bounded_axes(const Node& node);

/// Whether steps with these bounded axes and this sum of reaches are worth computing beyond the edges that wrap.
bool can_continue(const Domain& domain, AxisSet wraps, AxisSet bounded, const Coords& reach);

/// How many elements a block loads for each that it gives, if it may load so many and is as even as its reach allows.
double halo_growth(const Coords& shape, const Coords& reach, double block_elements);

}  // namespace slabflow
