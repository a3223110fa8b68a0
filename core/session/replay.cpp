#include "core/session/replay.hpp"

#include "core/plan/fused_terms.hpp"

namespace slabflow {
namespace {

/// Each recording costs several times as much as running its rounds from the host, and most loops need two.
constexpr Index least_sweeps_left = 12;
/// This must be even, so that stores and tables end a batch as they began it.
constexpr Index sweeps_in_batch = 16;

bool is_replayable(const Graph& graph, const Node& node, int loop) {
  const Invocation& invocation = *node.invocation();
  return (invocation.is_built_in() || invocation.prepared.signature.replayable != 0) && !node.has_rows() &&
         std::ranges::none_of(invocation.late_nodes(), [&](NodeId id) { return graph[id].loop == loop; });
}

}  // namespace

void swap_states(const PassContext& run, const Loop& loop) {
  for (const Loop::State& state : loop.states) {
    if (!run.graph[state.current].is_replicated())
      std::swap(run.held.stores[run.plan.store_of.at(state.current)],
                run.held.stores[run.plan.next_store_of.at(state.current)]);
  }
}

Replay::Replay(const PassContext& run, StageRunner& stages, const Loop& loop, std::span<const Stage> body,
               const Stage* deep_sweep)
    : run_(run),
      stages_(stages),
      loop_(loop),
      body_(body),
      deep_sweep_(deep_sweep),
      index_(run.graph[loop.node].kind.as<Node::LoopEnd>().loop),
      has_scalars_(std::ranges::any_of(
          run.graph.nodes, [&](const Node& node) { return node.loop == index_ && node.is_replicated(); })) {}

std::vector<const Stage*> Replay::stages_for(const Key& key) const {
  if (key.goes_deep) return {deep_sweep_};
  std::vector<const Stage*> stages;
  for (const Stage& stage : body_) {
    if ((stage.occasions & key.due) != 0) stages.push_back(&stage);
  }
  return stages;
}

bool Replay::can_replay(const Stage& stage, const Key& key) const {
  const Graph& graph = run_.graph;
  if (stage.kind == Stage::Kind::scalar)
    return graph[stage.index].kind.is<Node::Scalar>() &&
           !device_text_of(graph, graph[stage.index].kind.as<Node::Scalar>().program).empty();
  if (stage.kind != Stage::Kind::pass || !stages_.runner_of(stage).only_queues()) return false;
  const Pass& pass = run_.plan.passes[stage.index];
  const auto changes = [&](NodeId id) { return graph[id].loop == index_; };
  for (const Task& task : pass.tasks) {
    if (task.origin.is<Task::FromValue>()) return false;
    if (!task.is_computed() || task.fusion != none) continue;
    const Node& node = graph[task.node];
    if (node.kind.is<Node::Formula>() ? std::ranges::any_of(task.program.payloads(formula::Op::scalar), changes)
                                      : !is_replayable(graph, node, index_))
      return false;
  }
  for (const Fusion& fusion : pass.fusions) {
    for (const fusion::Term& term : fusion.program.terms) {
      const auto* uniform = term.kind.find<fusion::Term::Uniform>();
      if (uniform != nullptr && uniform->on_device.empty() &&
          std::ranges::any_of(uniform->program.payloads(formula::Op::scalar), changes))
        return false;
    }
  }
  return std::ranges::all_of(
      pass.roots, [&](const Root& root) { return (root.occasions & key.due) == 0 || needs_no_host(graph, root); });
}

Index* Replay::table(Index sweep) const {
  return on_device_ == nullptr ? nullptr
                               : reinterpret_cast<Index*>(on_device_.get()) + sweep % 2 * std::ssize(run_.graph.nodes);
}

void Replay::allocate() {
  const Index nodes = std::ssize(run_.graph.nodes);
  std::vector<CudaHeader> headers;
  std::map<NodeId, Index> offsets;
  Index words = 2 * nodes;
  for (NodeId id = 0; id < nodes; ++id) {
    const Node& node = run_.graph[id];
    if (node.loop != index_ || !node.kind.is<Node::Reduce>() || accumulator_of(node) == nullptr) continue;
    headers.push_back(accumulator_of(node)->header);
    offsets[id] = std::exchange(words, words + node.invocation()->prepared.signature.state_words);
  }
  headers_ = fusion::header_table(headers);
  on_host_ = run_.rank.device.allocate_staging(2 * nodes * Index{sizeof(Index)});
  on_device_ = run_.rank.device.allocate(words * Index{sizeof(Index)});
  for (const auto& [id, offset] : offsets) {
    const Operator reduction(run_.graph[id], run_.held.known_values());
    run_.lanes[0].queue().fill(states_[id] = table(0) + offset, reduction.signature().state_words,
                               reduction.identity());
  }
}

void Replay::queue_scalars(const std::vector<NodeId>& nodes, Index* table, Index* next_table) {
  const Graph& graph = run_.graph;
  std::string includes;
  std::string reductions;
  std::string scalars;
  for (const NodeId id : nodes) {
    if (const auto* scalar = graph[id].kind.find<Node::Scalar>()) {
      append(scalars, "scalars[", id, "] = word_of(static_cast<", graph[id].dtype, ">(",
             device_text_of(graph, scalar->program), "));\n");
      continue;
    }
    const Accumulator& accumulator = *accumulator_of(graph[id]);
    append(includes, "#include \"", accumulator.header.name, "\"\n");
    append(reductions, "const auto total", id, " = ", accumulator.finisher, "(states + ",
           states_.at(id) - this->table(0), ");\n");
    append(scalars, "scalars[", graph[id].kind.as<Node::Reduce>().results[0], "] = word_of(total", id, ");\n");
  }
  for (const Loop::State& state : next_table != nullptr ? loop_.states : std::vector<Loop::State>{}) {
    if (graph[state.current].is_replicated())
      append(scalars, "next[", state.current, "] = scalars[", state.next, "];\n");
  }
  if (scalars.empty()) return;
  const CudaKernel kernel{headers_.data(),
                          includes + kernel_source("core/fusion/strip.cuh", "32", "scalars",
                                                   "int64_t* scalars, int64_t* next, int64_t* states",
                                                   joined("using namespace formula::math;\nusing namespace fusion;\n",
                                                          reductions, "if (threadIdx.x != 0) return;\n", scalars)),
                          "scalars",
                          {1, 1, 1},
                          {32, 1, 1}};
  Index* states = this->table(0);
  std::array<void*, 3> arguments{&table, &next_table, &states};
  run_.lanes[0].queue().launch(kernel.describe(arguments.data()));
}

void Replay::queue_sweep(const Key& key, Index* table, Index* next_table) {
  const std::vector<const Stage*> stages = stages_for(key);
  const auto has_scalars = [&](const Stage* stage) {
    return stage->kind == Stage::Kind::scalar ||
           std::ranges::any_of(run_.plan.passes[stage->index].roots, [&](const Root& root) {
             return root.kind.is<Root::ToReduce>() && (root.occasions & key.due) != 0;
           });
  };
  std::vector<NodeId> waiting;
  bool has_advanced = false;
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    if ((*stage)->kind == Stage::Kind::scalar) {
      waiting.push_back((*stage)->index);
      continue;
    }
    if (!waiting.empty()) {
      has_advanced = std::none_of(stage, stages.end(), has_scalars);
      queue_scalars(std::exchange(waiting, {}), table, has_advanced ? next_table : nullptr);
    }
    stages_.runner_of(**stage).queue(key.due, {table, states_});
    for (const Root& root : run_.plan.passes[(*stage)->index].roots) {
      if (root.kind.is<Root::ToReduce>() && (root.occasions & key.due) != 0) waiting.push_back(root.node);
    }
  }
  if (!has_advanced) queue_scalars(waiting, table, next_table);
}

std::function<void()> Replay::record(const Key& key) {
  const auto has_scalar_state = [&](const Loop::State& state) { return run_.graph[state.current].is_replicated(); };
  const auto needs_two_words = [&](const Loop::State& state) {
    return has_scalar_state(state) && is_complex(run_.graph[state.current].dtype);
  };
  if ((key.goes_deep && std::ranges::any_of(loop_.states, has_scalar_state)) ||
      std::ranges::any_of(loop_.states, needs_two_words) ||
      !std::ranges::all_of(stages_for(key), [&](const Stage* stage) { return can_replay(*stage, key); }))
    return {};
  if (uses_tables(key) && !on_device_) allocate();
  Index swaps = 0;
  std::function<void()> recording = run_.lanes[0].queue().record([&] {
    for (Index sweep = 0; sweep < key.sweeps; ++sweep, ++swaps) {
      queue_sweep(key, uses_tables(key) ? table(sweep) : nullptr, table(sweep + 1));
      swap_states(run_, loop_);
    }
  });
  if (swaps % 2 != 0) swap_states(run_, loop_);
  return recording;
}

void Replay::upload_scalars() {
  const std::vector<HostArray>& values = run_.held.values;
  auto* words = reinterpret_cast<Index*>(on_host_.get());
  for (size_t id = 0; id < values.size(); ++id)
    words[id] = words[values.size() + id] = values[id].words().size() == 1 ? values[id].words()[0] : 0;
  run_.lanes[0].queue().upload(table(0), words, 2 * std::ssize(values) * Index{sizeof(Index)});
}

void Replay::download_scalars(const Key& key) {
  std::vector<HostArray>& values = run_.held.values;
  auto* words = reinterpret_cast<Index*>(on_host_.get());
  run_.lanes[0].queue().download(words, table(key.sweeps - 1), std::ssize(values) * Index{sizeof(Index)});
  run_.lanes[0].queue().finish();
  for (NodeId id = 0; id < std::ssize(values); ++id) {
    if (run_.graph[id].loop == index_ && values[id].words().size() == 1) values[id].words()[0] = words[id];
  }
}

Index Replay::run(Occasions due, bool goes_deep, Index plain_rounds, Index rounds_left) {
  const Resources& resources = run_.plan.resources;
  const auto first = std::ranges::find_if(
      loop_.states, [&](const Loop::State& state) { return !run_.graph[state.current].is_replicated(); });
  if (!resources.on_gpu || !resources.fuses || resources.ranks > 1 || first == loop_.states.end()) return 0;
  if (runs_on_host_[{due, goes_deep}]++ == 0) return 0;
  if (std::exchange(arena_, run_.lanes.arena()) != run_.lanes.arena()) recordings_.clear();
  const Index depth = goes_deep ? run_.plan.passes[deep_sweep_->index].rounds : 1;
  const Key key{due, goes_deep, plain_rounds >= sweeps_in_batch * depth ? sweeps_in_batch : 1,
                run_.held.stores[run_.plan.store_of.at(first->current)].get()};
  Index rounds = 0;
  run_.rank.error.attempt([&] {
    if (!recordings_.contains(key) && rounds_left >= least_sweeps_left * key.sweeps * depth)
      recordings_[key] = record(key);
    const auto recording = recordings_.find(key);
    if (recording == recordings_.end() || !recording->second) return;
    rounds = key.sweeps * depth;
    if (uses_tables(key)) upload_scalars();
    recording->second();
    if (uses_tables(key)) download_scalars(key);
    if (key.sweeps % 2 == 0) swap_states(run_, loop_);
  });
  return rounds;
}

}  // namespace slabflow
