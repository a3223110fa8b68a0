#include "core/plan/summary.hpp"

#include "core/base/text.hpp"
#include "core/plan/traffic.hpp"

namespace slabflow {
namespace {

using Names = std::vector<std::string>;
constexpr std::array place_names{"in memory", "in host memory", "in scratch"};

void add_once(Names& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

PassSummary summarise(const Graph& graph, const Plan& plan, const Pass& pass) {
  PassSummary summary;
  for (auto task = pass.tasks.rbegin(); task != pass.tasks.rend(); ++task) {
    if (task->origin == Task::Origin::file) add_once(summary.reads, graph[task->node].label);
    if (task->origin != Task::Origin::computed) continue;
    ++summary.kernels;
    for (auto fused = task->fused.rbegin(); fused != task->fused.rend(); ++fused)
      add_once(summary.computes, graph[*fused].label);
    add_once(summary.computes, graph[task->node].label);
  }
  for (const Root& root : pass.roots) {
    if (root.kind == Root::Kind::reduce) add_once(summary.computes, graph[root.node].label);
    summary.kernels += root.kind == Root::Kind::reduce ? 1 : 0;
    if (root.kind == Root::Kind::output)
      add_once(summary.writes, graph.outputs[root.output].spec.arrays[root.entry].name);
    if (root.kind != Root::Kind::store) continue;
    const StorePlan& store = plan.stores[root.store];
    add_once(summary.keeps,
             fmt::format("{} {}", graph[store.node].label, place_names.at(static_cast<size_t>(store.place))));
  }
  return summary;
}

}  // namespace

std::vector<PassSummary> summarise(const Graph& graph, const Plan& plan) {
  std::vector<PassSummary> passes;
  std::vector<double> rounds{1};
  for (const Stage& stage : plan.stages) {
    if (stage.kind == Stage::Kind::loop_begin)
      rounds.push_back(rounds.back() * static_cast<double>(graph.loops[stage.index].times));
    if (stage.kind == Stage::Kind::loop_end) rounds.pop_back();
    if (stage.kind != Stage::Kind::pass) continue;
    passes.push_back(summarise(graph, plan, plan.passes[stage.index]));
    passes.back().rounds = rounds.back();
  }
  return passes;
}

std::pair<double, double> bytes_moved(const Graph& graph, const Plan& plan, const std::vector<PassSummary>& passes) {
  std::pair<double, double> bytes;
  for (size_t i = 0; i < passes.size(); ++i) {
    bytes.first += bytes_read_in(graph, plan, plan.passes[i]) * passes[i].rounds;
    bytes.second += bytes_written_in(graph, plan.passes[i]);
  }
  return bytes;
}

Names unused_steps(const Job& job, const Graph& graph, const Plan& plan) {
  Names warnings;
  for (const Tree& step : job.steps.items) {
    const bool used = std::ranges::any_of(graph.names, [&](const NamedNode& named) {
      return split(named.name, '.')[0] == step.key && plan.live[named.node];
    });
    if (!used)
      warnings.push_back(
          fmt::format("{}'{}' is neither saved nor used, so it will not run", step.key_where.prefix(), step.key));
  }
  return warnings;
}

}  // namespace slabflow
