#pragma once

#include <atomic>

#include "core/base/view.hpp"
#include "core/comm/communicator.hpp"
#include "core/graph/graph.hpp"

namespace slabflow {

/// Finds the first filter of a job that spreads a NaN of its input.
class NanWatch {
 public:
  /// The input is in host memory. Many threads may call it at once.
  void look_at(NodeId filter, const View& input);
  /// Collective. A warning about that filter, if any rank has found one.
  std::optional<std::string> warning(const Graph& graph, const Communicator& comm) const;

 private:
  std::atomic<NodeId> first_ = highest<NodeId>;
};

}  // namespace slabflow
