// Finds the steps of a plan for a GPU that must run on the CPU.
#include <fmt/format.h>

#include <set>

#include "core/plan/plan.hpp"

namespace slabflow {

bool falls_back(const Graph& graph, const Plan& plan, NodeId id) {
  if (!plan.resources.on_gpu || !graph[id].may_fall_back()) return false;
  const NodeId reduce = graph[id].kind.is<Node::Reduce>() ? id : graph[id].keyed_source();
  const auto table = std::ranges::find(plan.tables, reduce, &TablePlan::reduce);
  return graph[id].lacks_cuda() || (table != plan.tables.end() && table->summary_bytes == 0);
}

std::vector<std::string> fallback_notices(const Graph& graph, const Plan& plan) {
  // An operation that serves only in expansions goes by the name of its step.
  const auto name_for_users = [](const Node& node) {
    return node.invocation()->is_private || node.invocation()->prepared.unstable.lacks_cuda != 0
               ? fmt::format("the step '{}'", node.label)
               : node.invocation()->name;
  };
  std::set<std::string> notices;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!plan.live[id] || !falls_back(graph, plan, id)) continue;
    notices.insert((graph[id].lacks_cuda()
                        ? name_for_users(graph[id]) + " has no CUDA kernel"
                        : fmt::format("the state of the step '{}' cannot lie on one GPU", graph[id].label)) +
                   ", so its blocks go to the CPU and back");
  }
  return {notices.begin(), notices.end()};
}

}  // namespace slabflow
