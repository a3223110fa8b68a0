// Estimates what a plan moves to and from disks. Costs are in the time that decoding one byte takes.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

/// The bytes of input files that all ranks read in one sweep. A chunk counts, at its decoded size, each time that it is
/// decoded.
double bytes_read_in(const Graph& graph, const Plan& plan, const Pass& pass);
double bytes_written_in(const Graph& graph, const Pass& pass);

/// What reading the inputs and keeping arrays costs, with one round of each loop.
double traffic_cost(const Graph& graph, const Plan& plan);
/// A difference in cost that nobody would notice.
inline constexpr double negligible_cost = 4 << 20;

/// The inputs whose chunks the plan decodes, or whose files it opens, much more than once.
std::vector<NodeId> inputs_read_repeatedly(const Graph& graph, const Plan& plan);

}  // namespace slabflow
