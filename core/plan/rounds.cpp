// Lets a loop take several rounds in one sweep.
//
// If a round is one pass in which each element depends on its neighbourhood alone, k rounds are the same tasks k times
// over, with a halo k times as deep. The states then cross the memory and the network once for all k, and the price is
// that the halos are computed twice. Rounds that are tested or recorded, and those that are left over, still run one at
// a time.
#include "core/plan/cuts.hpp"
#include "core/plan/phases.hpp"
#include "core/plan/traffic.hpp"

namespace slabflow {
namespace {

constexpr int most_rounds = 8;

/// What one round of a loop does.
struct Round {
  Coords reach;
  AxisSet wraps{};
  AxisSet bounded{};
  double operations = 0;  ///< for each element
  double bytes = 0;       ///< that are loaded and stored for each element
};

/// Nothing if a state goes through a step that reads other places than a neighbourhood.
std::optional<Round> round_of(const Graph& graph, const Pass& pass) {
  Round round{Coords::filled(pass.domain.axes(), 0)};
  for (const Task& task : pass.tasks) {
    const Node& node = graph[task.node];
    if (node.loop == pass.loop && !node.is_replicated() && !task.aligned) return std::nullopt;
    if (!task.aligned) continue;
    for (int axis = 0; axis < round.reach.size(); ++axis)
      round.reach[axis] = std::max(round.reach[axis], task.halo[axis]);
    if (!task.is_computed()) {
      round.bytes += static_cast<double>(bytes_of(node.dtype));
      continue;
    }
    if (node.has_pattern(SLABFLOW_DECLARED) || node.has_rows()) return std::nullopt;
    round.wraps |= wrapped_axes(node);
    round.bounded |= bounded_axes(node);
    for (const NodeId member : task.fused) round.bounded |= bounded_axes(graph[member]);
    round.operations += operations_of(graph, node, task.program.code.size());
  }
  for (const Root& root : pass.roots) round.bytes += static_cast<double>(bytes_of(graph[root.node].dtype));
  return round;
}

/// The stage of the loop's only pass that every round needs, if the loop has nothing else that needs an array.
std::optional<int> only_pass(const Plan& plan, int begin) {
  std::optional<int> found;
  for (int stage = begin + 1; stage < std::ssize(plan.stages); ++stage) {
    const Stage& own = plan.stages[stage];
    if (own.kind == Stage::Kind::scalar || (own.occasions & every_round) == 0) continue;
    if (own.kind != Stage::Kind::pass || found) return std::nullopt;
    for (const Root& root : plan.passes[own.index].roots) {
      if ((root.occasions & every_round) != 0 &&
          (root.store() == none || plan.stores[root.store()].counterpart == none))
        return std::nullopt;
    }
    found = stage;
  }
  return found;
}

class DepthChooser {
 public:
  DepthChooser(const Graph& graph, const Plan& plan, const Pass& bare, double block_elements)
      : graph_(graph), plan_(plan), bare_(bare), block_elements_(block_elements) {}

  /// For stretches of so many rounds.
  int choose(Index stretch) const {
    const std::optional<Round> round = round_of(graph_, with_tasks(1));
    if (!round) return 1;
    const double single = cost_of(*round, 1);
    int best = 1;
    double least = single;
    for (int rounds = 2; rounds <= std::min<Index>(most_rounds, stretch); ++rounds) {
      if (!can_continue(bare_.domain, round->wraps, round->bounded, reach_of(*round, rounds))) break;
      const double left_over = static_cast<double>(stretch % rounds) / static_cast<double>(stretch);
      const double cost = (1 - left_over) * cost_of(*round, rounds) + left_over * single;
      if (cost < 0.99 * least) std::tie(best, least) = std::pair(rounds, cost);
    }
    return best;
  }

 private:
  Pass with_tasks(int rounds) const {
    Pass pass = bare_;
    pass.rounds = rounds;
    build_tasks(graph_, plan_, static_cast<int>(plan_.stages.size()), pass);
    return pass;
  }

  static Coords reach_of(const Round& round, int rounds) {
    Coords reach;
    for (const Index own : round.reach) reach.push_back(own * rounds);
    return reach;
  }

  struct Kernels {
    int count = 0;
    double bytes = 0;  ///< that they read and write for each element
  };

  Kernels kernels_of(int rounds) const {
    Pass pass = with_tasks(rounds);
    fuse_tasks(graph_, plan_, pass);
    Kernels kernels{static_cast<int>(pass.fusions.size())};
    const auto add = [&](NodeId id) { kernels.bytes += static_cast<double>(bytes_of(graph_[id].dtype)); };
    for (const Fusion& fusion : pass.fusions) {
      for (const Task::Input& input : fusion.inputs) add(pass.tasks[input.task].node);
      for (const auto& [task, root] : fusion.outputs) add(task != none ? pass.tasks[task].node : pass.roots[root].node);
    }
    for (const Task& task : pass.tasks) {
      if (!task.is_computed() || task.fusion != none) continue;
      ++kernels.count;
      add(task.node);
      for (const Task::Input& input : task.inputs) add(pass.tasks[input.task].node);
    }
    return kernels;
  }

  /// About the nanoseconds that a rank takes for a round, as measured on an H100 and on one core of its host.
  double cost_of(const Round& round, int rounds) const {
    constexpr double cached_elements = 24 << 10;
    const Resources& resources = plan_.resources;
    const double part = static_cast<double>(bare_.domain.bound.product()) / resources.ranks;
    const double block = std::max(std::min({part, block_elements_, resources.on_gpu ? part : cached_elements}), 1.0);
    // The halo shrinks from round to round.
    const double growth = (1 + halo_growth(bare_.domain.bound, reach_of(round, rounds), block)) / 2;
    const double waiting = (resources.ranks > 1 ? 1e5 : 2e4) / rounds;
    if (!resources.on_gpu) return part * growth * (0.05 * round.operations + 0.12 * round.bytes / rounds) + waiting;
    const bool is_resident = part * round.bytes < static_cast<double>(resources.device_bytes) * 0.75;
    const double over_the_bus = is_resident ? 0 : round.bytes / 40 / rounds;
    // What is computed beyond the edges takes up to a launch for each piece.
    const Kernels kernels = kernels_of(rounds);
    const double launches = kernels.count * (kernels.count > 1 && rounds > 1 ? std::pow(3.0, round.wraps.count()) : 1);
    // One rank replays its sweeps, and so does not wait between them.
    const double pauses = 5e3 * launches / rounds + (resources.ranks > 1 ? waiting : 0);
    return part * growth * (kernels.bytes / 3000 / rounds + over_the_bus) + pauses;
  }

  const Graph& graph_;
  const Plan& plan_;
  const Pass& bare_;
  double block_elements_;
};

}  // namespace

void add_deep_sweep(const Graph& graph, int begin, double block_elements, Plan& plan) {
  const std::optional<int> stage = only_pass(plan, begin);
  if (!stage || !plan.resources.fuses || plan.choices.keeps_nothing) return;
  Pass deep = plan.passes[plan.stages[*stage].index];
  if (deep.domain.is_open() || deep.domain.bound.product() == 0) return;
  deep.loop = plan.stages[begin].index;
  std::erase_if(deep.roots, [](const Root& root) { return (root.occasions & every_round) == 0; });
  const Loop& loop = graph.loops[deep.loop];
  const Index stretch = graph.plain_rounds_after(loop, 0);
  const Index period = std::min(stretch + 1, loop.times);
  deep.rounds = DepthChooser(graph, plan, deep, block_elements).choose(stretch);
  if (deep.rounds == 1) return;
  const Index sweeps = stretch / deep.rounds;
  const double runs_per_round = static_cast<double>(sweeps) / static_cast<double>(period);
  plan.stages[*stage].runs_per_round = static_cast<double>(period - sweeps * deep.rounds) / static_cast<double>(period);
  plan.stages.push_back({Stage::Kind::pass, static_cast<int>(plan.passes.size()), every_round, none, runs_per_round});
  plan.passes.push_back(std::move(deep));
}

}  // namespace slabflow
