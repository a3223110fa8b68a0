// Turns the tree of a job file into calls of the graph's typed interface.
#pragma once

#include "core/base/team.hpp"
#include "core/graph/graph.hpp"
#include "core/job/job.hpp"

namespace slabflow {

struct GraphContext {
  const Registry& registry;
  const SourceOpener& sources;
  const OutputChecker& formats;
  const Team& team;  ///< opens the inputs
};

/// Finds every mistake that can be found without reading array data, and throws it as a UserError.
Graph load_graph(const Job& job, const GraphContext& context);

}  // namespace slabflow
