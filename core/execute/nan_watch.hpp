#pragma once

#include "core/data/rank_context.hpp"
#include "core/graph/graph.hpp"

namespace slabflow {

/// Finds the first filter of a job that spreads a NaN of its input.
class NanWatch {
 public:
  /// The word in the back end's memory that Queue::mark_nan lowers to the nodes of such filters.
  Index* first_filter(RankContext& rank);
  /// Collective, when all lanes have finished. A warning about that filter, if any rank has found one.
  std::optional<std::string> warning(const Graph& graph, RankContext& rank) const;

 private:
  Memory first_;
};

}  // namespace slabflow
