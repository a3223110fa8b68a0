// Estimates what a plan moves to and from disks. Costs are in the time that decoding one byte takes.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

/// Bytes, over all ranks.
struct Traffic {
  /// Of input files. A chunk counts, at its decoded size, each time that it is decoded.
  double read = 0;
  double decoded = 0;  ///< the part of that which lies in chunks
  double exchanged = 0;
  double spilled = 0;  ///< written to scratch
  double written = 0;
  /// The bytes of gzip that would take as long as what is decoded, with the waits for chunks and the opening of files.
  double decoding = 0;
};

/// As a real, since halos may take a product beyond any integer.
inline double elements_in(const Coords& extents) {
  double volume = 1;
  for (const Index extent : extents) volume *= static_cast<double>(extent);
  return volume;
}

/// Estimates the traffic of one run of a pass.
Traffic traffic_of(const Graph& graph, const Plan& plan, const Pass& pass);

/// The operations on elements that a step takes for each element of its result, very roughly.
double operations_of(const Graph& graph, const Node& node, size_t instructions);

/// What reading the inputs and keeping arrays costs, with one round of each loop.
double traffic_cost(const Graph& graph, const Plan& plan);
/// A difference in cost that nobody would notice.
inline constexpr double negligible_cost = 4 << 20;

/// The inputs whose chunks the plan decodes, or whose files it opens, much more than once.
std::vector<NodeId> inputs_read_repeatedly(const Graph& graph, const Plan& plan);

}  // namespace slabflow
