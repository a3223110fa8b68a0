// Shares the memory out among transfers, kept arrays and blocks, and runs the phases of planning.
#include "core/base/text.hpp"
#include "core/plan/cuts.hpp"
#include "core/plan/phases.hpp"
#include "core/plan/traffic.hpp"

namespace slabflow {
namespace {

constexpr int most_gpu_lanes = 16;
constexpr Index least_staging = 4 << 10;
constexpr Index most_block_reserve = Index{1} << 30;

Index limit_of(const Resources& resources) {
  return resources.on_gpu ? std::min(resources.host_bytes, resources.device_bytes) : resources.host_bytes;
}

/// Chooses the lanes and their transfer buffers, and gives the host memory that all this needs.
Index plan_transfers(const Graph& graph, Plan& plan) {
  const Resources& resources = plan.resources;
  const Index limit = limit_of(resources);
  Index least = least_staging;
  for (const Output& output : graph.outputs) {
    for (const SavedArray& array : output.spec.arrays)
      least = std::max(least, array.chunk.product() * bytes_of(array.dtype));
  }
  // The thread that exchanges halos has staging buffers too, and two for its messages.
  const Index slots = staging_slots + (graph.outputs.empty() ? 0 : write_slots);
  const auto buffers = [&] { return plan.most_lanes * slots + staging_slots + 2; };
  plan.most_lanes = resources.on_gpu ? std::clamp(resources.threads, 2, most_gpu_lanes) : resources.threads;
  while (plan.most_lanes > 1 && buffers() * std::max<Index>(least, 64 << 10) > limit / 4)
    plan.most_lanes = (plan.most_lanes + 1) / 2;
  const Index usual = resources.on_gpu ? 2 << 20 : 512 << 10;
  plan.staging_bytes = round_up(std::max(least, std::min(usual, limit / 4 / buffers())), least_staging);
  // Ranks that write together gather large batches if they can. One batch is written while the next gathers.
  const Index least_batch = plan.most_lanes * plan.staging_bytes / 2;
  const Index large_batch = resources.ranks > 1 && !graph.outputs.empty() ? std::min<Index>(16 << 20, limit / 64) : 0;
  plan.write_batch_bytes = std::max(least_batch, large_batch);
  return buffers() * plan.staging_bytes + 2 * (plan.write_batch_bytes - least_batch);
}

/// Looking for NaN is one more read. On a GPU that is free only beside the reading or writing of a file.
void choose_nan_watches(const Graph& graph, const Resources& resources, Pass& pass) {
  const auto reads_file = [](const Task& task) { return task.origin.is<Task::FromFile>(); };
  if (resources.on_gpu && !pass.writes_files() && std::ranges::none_of(pass.tasks, reads_file)) return;
  for (Task& task : pass.tasks) {
    const Invocation* invocation = task.is_computed() ? graph[task.node].invocation() : nullptr;
    task.watches_nan =
        invocation != nullptr && invocation->prepared.unstable.spreads_nan != 0 && is_real(invocation->inputs[0].dtype);
  }
}

std::optional<Plan> try_plan(const Graph& graph, const Resources& resources, const PlanChoices& choices) {
  Plan empty;
  empty.resources = resources;
  empty.choices = choices;
  const Index host_fixed = plan_transfers(graph, empty);
  const Index device_fixed = (empty.most_lanes + 1 + (resources.device_messages ? 2 : 0)) * empty.staging_bytes;
  const Index host_free = resources.host_bytes - host_fixed -
                          allow_readers(graph, choices.keeps_nothing ? 0 : resources.host_bytes / 3, empty);
  const Index backend_free = resources.on_gpu ? resources.device_bytes - device_fixed : host_free;
  if (host_free <= 0 || backend_free <= 0) return std::nullopt;
  const Index reserve = choices.keeps_nothing ? backend_free : std::min(backend_free / 4, most_block_reserve);
  const bool may_fall_back = resources.on_gpu && std::ranges::any_of(graph.nodes, &Node::may_fall_back);
  const Index host_reserve =
      !may_fall_back ? 0 : (choices.keeps_nothing ? host_free : std::min(host_free / 4, most_block_reserve));
  const PlaceBytes budget{backend_free - reserve, resources.on_gpu ? host_free - host_reserve : 0, highest<Index>};
  const double block_elements =
      choices.cuts_chains ? 1 : std::min(static_cast<double>(reserve) / empty.most_lanes / 16, 0x1p24);

  Plan plan;
  PlaceBytes peak{};
  std::set<NodeId> not_kept;
  for (bool settled = false; !settled;) {
    plan = empty;
    schedule(graph, not_kept, block_elements, plan);
    for (int stage = 0; stage < std::ssize(plan.stages); ++stage) {
      if (plan.stages[stage].kind != Stage::Kind::pass) continue;
      build_tasks(graph, plan, stage, plan.passes[plan.stages[stage].index]);
      choose_nan_watches(graph, resources, plan.passes[plan.stages[stage].index]);
      fuse_tasks(graph, plan, plan.passes[plan.stages[stage].index]);
    }
    choose_splits(graph, plan);
    const size_t before = not_kept.size();
    peak = place_stores(graph, budget, not_kept, plan);
    settled = not_kept.size() == before;
  }
  plan.choices.kept_bytes = choices.kept_bytes.value_or(at(peak, Place::backend));
  Index fallback_bytes = 0;
  for (Pass& pass : plan.passes) {
    const PlaceBytes room{backend_free - at(peak, Place::backend), host_reserve, 0};
    if (!size_blocks(graph, plan, room, pass)) return std::nullopt;
    fallback_bytes = std::max(fallback_bytes, pass.lanes * pass.fallback_bytes);
    plan.arena_bytes = std::max(plan.arena_bytes, pass.lanes * pass.arena_bytes);
  }
  const Index backend = at(peak, Place::backend) + plan.arena_bytes;
  plan.peak_host_bytes =
      host_fixed + trim_readers(graph, plan) + (resources.on_gpu ? at(peak, Place::host) + fallback_bytes : backend);
  plan.peak_device_bytes = resources.on_gpu ? device_fixed + backend : 0;
  plan.peak_scratch_bytes = at(peak, Place::scratch);
  return plan;
}

/// A rank holds a gathered array twice, since it keeps a copy for checkpoints.
void check_gathered_arrays(const Graph& graph, const Resources& resources) {
  const std::vector<bool> live = live_nodes(graph, {});
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph[id];
    if (!live[id] || !node.kind.is<Node::Gather>() || node.domain.is_open()) continue;
    const Index bytes = 2 * node.domain.shape.product() * bytes_of(node.dtype);
    if (bytes <= resources.rank_bytes) continue;
    refuse(node.where,
           "every rank holds the mask or the options of '{}' whole, and their {} elements need {}, but a rank has {}; "
           "take along a shorter axis, or mask with where()",
           node.label, node.domain.shape.product(), describe_bytes(bytes), describe_bytes(resources.rank_bytes));
  }
}

/// Tries ever thriftier choices, until the blocks fit.
std::optional<Plan> plan_if_possible(const Graph& graph, const Resources& resources, std::vector<NodeId> pinned = {}) {
  for (const NamedNode& array : graph.delivered) {
    if (std::ranges::count(pinned, array.node) == 0) pinned.push_back(array.node);
  }
  // A mapped step that has a pass of its own can go one position at a time, which steps with windows or chunks cannot.
  // Labels that have one go a tile at a time, whatever the chunks of their output are.
  std::vector<std::vector<NodeId>> pinnings{pinned, pinned};
  const std::vector<bool> live = live_nodes(graph, pinned);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const bool is_mapped =
        std::ranges::any_of(graph[id].arrays, [](const Edge& edge) { return edge.access.is_mapped(); });
    if (live[id] && (is_mapped || (graph[id].keyed_source() != no_node && !graph[id].arrays.empty())))
      pinnings[1].push_back(id);
  }
  if (pinnings[0] == pinnings[1]) pinnings.pop_back();
  for (const bool keeps_nothing : {false, true}) {
    for (const std::vector<NodeId>& arrays : pinnings) {
      for (const bool separates_outputs : {false, true}) {
        if (std::optional<Plan> plan = try_plan(graph, resources, {arrays, keeps_nothing, {}, separates_outputs}))
          return plan;
      }
    }
  }
  return try_plan(graph, resources, {pinnings.back(), true, {}, true, true});
}

/// Blocks that cut across an input's chunks or files fetch each of them many times. It is then cheaper to read the
/// input in a pass of its own, which follows its layout, and to keep it.
Plan with_inputs_staged(const Graph& graph, Plan direct) {
  const Resources& resources = direct.resources;
  std::vector<NodeId> pinned = inputs_read_repeatedly(graph, direct);
  if (pinned.empty()) return direct;
  pinned.insert(pinned.end(), direct.choices.pinned.begin(), direct.choices.pinned.end());
  std::optional<Plan> staged = plan_if_possible(graph, resources, pinned);
  if (!staged || 1.25 * traffic_cost(graph, *staged) + negligible_cost > traffic_cost(graph, direct)) return direct;
  double disk_bytes = static_cast<double>(staged->peak_scratch_bytes) * resources.ranks;
  for (const Pass& pass : staged->passes) disk_bytes += traffic_of(graph, *staged, pass).written;
  const bool fits = staged->peak_scratch_bytes <= direct.peak_scratch_bytes || disk_bytes <= resources.free_disk_bytes;
  return fits ? std::move(*staged) : std::move(direct);
}

std::string as_limit(Index bytes) {
  return bytes < 10 << 20 ? fmt::format("{}K", bytes >> 10) : fmt::format("{}M", ceil_div(bytes, 1 << 20));
}

}  // namespace

Index least_memory(const Graph& graph, Resources resources) {
  const auto suffices = [&](Index kibibytes) {
    resources.host_bytes = resources.device_bytes = kibibytes << 10;
    return plan_if_possible(graph, resources).has_value();
  };
  Index too_small = 0;
  Index enough = 1;
  while (!suffices(enough)) {
    too_small = std::exchange(enough, enough * 2);
    if (enough > Index{1} << 34)
      refuse({}, "a step needs a block of more than 2^30 elements; use a smaller window, tile or chunk");
  }
  while (enough - too_small > 1) {
    const Index middle = (enough + too_small) / 2;
    (suffices(middle) ? enough : too_small) = middle;
  }
  return enough << 10;
}

Plan make_plan(const Graph& graph, const Resources& resources, std::vector<NodeId> pinned) {
  check_gathered_arrays(graph, resources);
  if (std::optional<Plan> plan = plan_if_possible(graph, resources, std::move(pinned)))
    return with_inputs_staged(graph, std::move(*plan));
  const auto longest = std::ranges::max_element(graph.nodes, {}, [](const Node& node) {
    return node.kind.is<Node::Recorded>() && node.domain.is_open(0) ? node.domain.bound[0] : 0;
  });
  const std::string hint = longest->kind.is<Node::Recorded>()
                               ? fmt::format(". It leaves room for {} entries of '{}', so a lower 'times' may do too",
                                             longest->domain.bound[0], longest->label)
                               : "";
  refuse({},
         "{} of memory for each rank is too little for one block of this job; the least that would do is --memory {}{}",
         describe_bytes(limit_of(resources)), as_limit(least_memory(graph, resources)), hint);
}

Plan plan_next_segment(const Graph& graph, const Plan& earlier) {
  std::optional<Plan> plan = try_plan(graph, earlier.resources, earlier.choices);
  if (!plan || plan->stages.size() != earlier.stages.size())
    fail("the lengths found in the data need more memory than was planned for; try a larger --memory");
  // Lanes keep the buffers that they have.
  plan->staging_bytes = earlier.staging_bytes;
  return std::move(*plan);
}

std::optional<std::string> memory_advice(const Graph& graph, const Plan& plan, Resources resources) {
  constexpr Index ample = Index{1} << 38;
  constexpr double worth_a_warning = 16 * negligible_cost;
  const Index given = limit_of(resources);
  const double cost = traffic_cost(graph, plan);
  if (cost < worth_a_warning || given >= ample) return std::nullopt;
  const auto cost_with = [&](Index bytes) {
    resources.host_bytes = resources.device_bytes = bytes;
    std::optional<Plan> other = plan_if_possible(graph, resources);
    return other ? traffic_cost(graph, with_inputs_staged(graph, std::move(*other))) : cost;
  };
  const double least = cost_with(ample);
  if (cost <= 2 * least + worth_a_warning) return std::nullopt;
  Index enough = 2 * given;
  while (enough < ample && cost_with(enough) > 2 * least) enough *= 2;
  return fmt::format(
      "with {} for each rank, reading and spilling cost about {:.0f} times what they need to; --memory {} would do",
      describe_bytes(given), cost / least, as_limit(enough));
}

std::vector<const Root*> records_written_by(const Plan& plan, const Loop& loop) {
  std::vector<const Root*> roots;
  for (const Pass& pass : plan.passes) {
    for (const Root& root : pass.roots) {
      if (root.kind.is<Root::ToFile>() && std::ranges::count(loop.records, root.record) > 0) roots.push_back(&root);
    }
  }
  return roots;
}

std::vector<double> runs_of_stages(const Graph& graph, std::span<const Stage> stages) {
  std::vector<double> runs;
  std::vector<double> rounds{1};
  for (const Stage& stage : stages) {
    if (stage.kind == Stage::Kind::loop_end) rounds.pop_back();
    runs.push_back(rounds.back() * stage.runs_per_round);
    if (stage.kind == Stage::Kind::loop_begin)
      rounds.push_back(rounds.back() * static_cast<double>(graph.loops[stage.index].expected_rounds()));
  }
  return runs;
}

double blocks_in(const Plan& plan) {
  double blocks = 0;
  for (const Pass& pass : plan.passes)
    blocks += static_cast<double>(BoxGrid(Box::whole(pass.domain.shape), pass.block).size());
  return blocks;
}

Plan tight_plan(const Graph& graph, Resources resources, double most_blocks) {
  const Index ample = resources.host_bytes;
  for (Index bytes = least_memory(graph, resources); bytes < ample; bytes = round_up(bytes + bytes / 16, 1 << 10)) {
    resources.host_bytes = resources.device_bytes = bytes;
    if (std::optional<Plan> plan = plan_if_possible(graph, resources); plan && blocks_in(*plan) <= most_blocks)
      return std::move(*plan);
  }
  resources.host_bytes = resources.device_bytes = ample;
  return make_plan(graph, resources);
}

}  // namespace slabflow
