#include "core/plan/summary.hpp"

#include <set>

namespace slabflow {
namespace {

using Names = std::vector<std::string>;
constexpr std::array place_names{"in memory", "in host memory", "in scratch"};

void add_once(Names& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

/// The first step of another name that waits for this node.
std::optional<std::string> first_user(const Graph& graph, const Plan& plan, NodeId id) {
  std::set<NodeId> waiting{id};
  for (NodeId later = id + 1; later < std::ssize(graph.nodes); ++later) {
    const Node& node = graph[later];
    if (!plan.live[later] ||
        std::ranges::none_of(node.dependencies(), [&](NodeId other) { return waiting.contains(other); }))
      continue;
    if (node.label != graph[id].label || node.is_streamed()) return node.label;
    waiting.insert(later);
  }
  return std::nullopt;
}

std::string why_kept(const Graph& graph, const StorePlan& store) {
  const std::string& name = graph[store.node].label;
  const std::string reader = store.keeping.reader == no_node ? "" : graph[store.keeping.reader].label;
  const std::string array = name == reader ? fmt::format("a partial result of '{}'", name) : fmt::format("'{}'", name);
  switch (store.keeping.reason) {
    using enum Keeping::Reason;
    case reused: return array + " is kept, since a later pass needs it and making it again would cost more";
    case asked:
      return array + (graph[store.node].source() != nullptr
                          ? " is read in the order of its chunks or files and kept, since later blocks cut across those"
                          : " is kept whole, since its readers or the caller need it in another layout");
    case state: return fmt::format("{} is a state of '{}', which each round takes from the one before", array, reader);
    case invariant: return fmt::format("{} is made once for all rounds of '{}'", array, reader);
    case repeated: return fmt::format("{} is kept, since '{}' reads its elements again and again", array, reader);
    case wrapped: return fmt::format("{} must be complete, since '{}' wraps around to its far side", array, reader);
    case whole_lines:
      return fmt::format("{} is made from whole lines, and '{}' needs blocks of another shape", array, reader);
    case layers:
      return fmt::format("{} is carried through its input layer by layer, and is complete only after the last", array);
    case pieces: return fmt::format("{} must be complete, since '{}' is put together from pieces of it", array, reader);
    case recorded: return array + " is kept until its loop has ended";
    case halo:
      return fmt::format("{} is kept, since the halos of '{}' would multiply the work before it", array, reader);
  }
  return {};
}

std::string why_it_ends(const Graph& graph, const Plan& plan, const Root& root) {
  if (root.store() != none) return why_kept(graph, plan.stores[root.store()]);
  if (root.kind.is<Root::ToFile>())
    return fmt::format("'{}' goes to {}", root.saved_in(graph).name,
                       graph.outputs[root.kind.as<Root::ToFile>().output].spec.path.string());
  const std::string& name = graph[root.node].label;
  if (root.kind.is<Root::ToGather>()) return fmt::format("every rank needs a whole array for '{}'", name);
  const std::optional<std::string> user = first_user(graph, plan, root.node);
  return fmt::format("a reduction in '{}' needs every block{}", name,
                     user ? fmt::format(", and '{}' waits for it", *user) : "");
}

PassSummary summarise(const Graph& graph, const Plan& plan, const Pass& pass) {
  PassSummary summary;
  summary.traffic = traffic_of(graph, plan, pass);
  summary.kernels = static_cast<int>(pass.fusions.size());
  for (auto task = pass.tasks.rbegin(); task != pass.tasks.rend(); ++task) {
    if (task->origin.is<Task::FromFile, Task::FromCaller>()) add_once(summary.reads, graph[task->node].label);
    if (!task->is_computed()) continue;
    summary.kernels += task->fusion == none ? 1 : 0;
    for (auto fused = task->fused.rbegin(); fused != task->fused.rend(); ++fused)
      add_once(summary.computes, graph[*fused].label);
    add_once(summary.computes, graph[task->node].label);
  }
  for (const Root& root : pass.roots) {
    add_once(summary.reasons, why_it_ends(graph, plan, root));
    if (root.kind.is<Root::ToReduce>()) add_once(summary.computes, graph[root.node].label);
    summary.kernels += root.kind.is<Root::ToReduce>() && root.fusion == none ? 1 : 0;
    if (root.kind.is<Root::ToFile>()) add_once(summary.writes, root.saved_in(graph).name);
    if (!root.kind.is<Root::ToStore>()) continue;
    add_once(summary.keeps, describe(graph, plan.stores[root.store()]));
  }
  return summary;
}

}  // namespace

std::string describe(const Graph& graph, const StorePlan& store) {
  return fmt::format("{} {}", graph[store.node].label, place_names.at(static_cast<size_t>(store.place)));
}

std::vector<PassSummary> summarise(const Graph& graph, const Plan& plan) {
  std::vector<PassSummary> passes;
  const std::vector<double> runs = runs_of_stages(graph, plan.stages);
  for (size_t i = 0; i < plan.stages.size(); ++i) {
    if (plan.stages[i].kind != Stage::Kind::pass) continue;
    passes.push_back(summarise(graph, plan, plan.passes[plan.stages[i].index]));
    passes.back().rounds = std::round(runs[i]);
  }
  return passes;
}

Traffic total_traffic(const std::vector<PassSummary>& passes) {
  Traffic total;
  for (const PassSummary& pass : passes) {
    total.read += pass.traffic.read * pass.rounds;
    total.decoded += pass.traffic.decoded * pass.rounds;
    total.exchanged += pass.traffic.exchanged * pass.rounds;
    total.spilled += pass.traffic.spilled * pass.rounds;
    total.written += pass.traffic.written * pass.rounds;
  }
  return total;
}

}  // namespace slabflow
