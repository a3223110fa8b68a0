#include "core/run/executor.hpp"

#include "core/base/text.hpp"

namespace slabflow {
namespace {

double work_of(const Pass& pass) {
  return static_cast<double>(pass.domain.shape.product()) * static_cast<double>(pass.tasks.size());
}

double work_in(const RunState& state, size_t first, size_t end) {
  double total = 0;
  std::vector<double> rounds{1};
  for (const Stage& stage : std::span(state.plan.stages).subspan(first, end - first)) {
    if (stage.kind == Stage::Kind::loop_begin)
      rounds.push_back(rounds.back() * static_cast<double>(state.graph.loops[stage.index].times));
    if (stage.kind == Stage::Kind::loop_end) rounds.pop_back();
    if (stage.kind == Stage::Kind::pass && !stage.test_only)
      total += rounds.back() * work_of(state.plan.passes[stage.index]);
  }
  return total;
}

bool opens_an_axis(const Graph& graph, NodeId gather) {
  return std::ranges::any_of(graph.nodes,
                             [&](const Node& node) { return node.kind == NodeKind::take && node.after[0] == gather; });
}

std::vector<Index> true_positions(const Node& gather, const HostArray& mask, Index rank_bytes) {
  const std::span flags(mask.data(), mask.shape()[0]);
  const Index count = std::ssize(flags) - std::ranges::count(flags, std::byte{0});
  const Index bytes = 2 * std::ssize(flags) + count * Index{sizeof(Index)};
  std::vector<Index> positions;
  try {
    if (bytes > rank_bytes) throw std::bad_alloc();
    positions.reserve(count);
  } catch (const std::bad_alloc&) {
    fail(
        "{}every rank holds the {} positions that the mask of '{}' keeps, and has not the {} for that; take along a "
        "shorter axis, or mask with where()",
        gather.where.prefix(), count, gather.label, describe_bytes(bytes));
  }
  for (Index i = 0; i < std::ssize(flags); ++i) {
    if (flags[i] != std::byte{0}) positions.push_back(i);
  }
  return positions;
}

}  // namespace

Executor::Executor(RunState& state, Rebuild rebuild, Observer observer)
    : state_(state),
      rebuild_(std::move(rebuild)),
      observer_(std::move(observer)),
      work_total_(work_in(state, 0, state.plan.stages.size())) {
  allow_readers();
  state.values.resize(state.graph.nodes.size());
  state.stores.resize(state.plan.stores.size());
  state.comm.together([&] {
    if (state.plan.stores.empty() && state.plan.tables.empty() && state.distributed_inputs.empty()) return;
    state.exchange_mover.emplace(state.device, state.meter, state.plan.staging_bytes, true);
    const Index bytes = 2 * state.plan.staging_bytes;
    state.messages = {bytes, state.device.allocate_staging(bytes)};
    if (state.plan.resources.device_messages) state.messages.on_device = state.device.allocate(bytes);
  });
}

void Executor::allow_readers() const {
  for (const auto& [input, allowance] : state_.plan.readers) state_.graph[input].source->allow(allowance);
}

void Executor::run_all() {
  run_until(static_cast<int>(state_.plan.stages.size()));
  finish();
}

void Executor::finish() {
  state_.error.attempt([&] { state_.finish_lanes(); });
  state_.comm.agree(state_.error.error());
}

void Executor::run_until(int end) {
  while (next_ < end) {
    enter_stage();
    const Stage stage = state_.plan.stages[next_++];
    if (stage.test_only && !is_testing()) continue;
    if (stage.kind == Stage::Kind::scalar) {
      state_.values[stage.index] = formula::evaluate(state_.graph[stage.index].program, state_.known_values());
    } else if (stage.kind == Stage::Kind::pass) {
      run_pass(stage);
    } else if (stage.kind == Stage::Kind::loop_begin) {
      begin_loop(stage);
    } else {
      end_round(stage);
    }
    if (!state_.loops.empty() || stage.kind == Stage::Kind::scalar) continue;
    leave_stage();
    if (stage.kind == Stage::Kind::pass) discover(state_.plan.passes[stage.index]);
  }
}

void Executor::repeat_next() {
  state_.checkpoints->forget_roots();
  enter_stage();
  run_pass(state_.plan.stages[next_]);
}

void Executor::enter_stage() {
  if (next_ <= entered_ || !state_.loops.empty() || state_.plan.stages[next_].kind == Stage::Kind::scalar) return;
  const int after = std::exchange(entered_, next_);
  const auto starts_now = [&](int first) { return first > after && first <= next_; };
  state_.comm.together([&] {
    for (size_t i = 0; i < state_.stores.size(); ++i) {
      const StorePlan& store = state_.plan.stores[i];
      const Node& node = state_.graph[store.node];
      const std::optional<Box> part =
          starts_now(store.first_stage) ? store.split.part(state_.comm.rank()) : std::nullopt;
      if (part)
        state_.stores[i] = std::make_unique<Store>(state_.device, store.place, node.dtype,
                                                   store.held(*part, node.domain.shape), state_.scratch);
    }
    for (const TablePlan& table : state_.plan.tables) {
      if (starts_now(table.first_stage))
        state_.tables[table.reduce] = std::make_unique<Table>(state_.graph, table, state_.device, state_.scratch);
    }
  });
}

void Executor::leave_stage() {
  finish();
  runners_.clear();
  state_.checkpoints->release_stores(next_);
  for (size_t i = 0; i < state_.stores.size(); ++i) {
    const StorePlan& store = state_.plan.stores[i];
    if (store.last_stage < next_ && !state_.graph.delivers(store.node)) state_.stores[i].reset();
  }
  for (const TablePlan& table : state_.plan.tables) {
    if (table.last_stage < next_) state_.tables.erase(table.reduce);
  }
}

void Executor::run_pass(const Stage& stage) {
  const Pass& pass = state_.plan.passes[stage.index];
  std::unique_ptr<PassRunner>& runner = runners_[stage.index];
  if (!runner) state_.comm.together([&] { runner = std::make_unique<PassRunner>(state_, stage.index); });
  const double work = stage.test_only ? 0 : work_of(pass);
  runner->run(is_testing(), [&](Index elements) {
    const double share =
        static_cast<double>(elements) / static_cast<double>(std::max<Index>(pass.domain.shape.product(), 1));
    if (work_total_ == 0) return;
    const double overall = std::min((work_done_ + share * work) / work_total_, 1.0);
    state_.checkpoints->note_share(overall);
    if (observer_.on_progress) observer_.on_progress(overall);
  });
  work_done_ += work;
  unwatched_rounds_ = 0;
}

bool Executor::is_testing() const {
  return state_.loops.empty() ||
         (state_.loops.back().second + 1) % state_.graph.loops[state_.loops.back().first].every == 0;
}

void Executor::begin_loop(const Stage& stage) {
  const Loop& loop = state_.graph.loops[stage.index];
  for (const Loop::State& carried : loop.states) state_.values[carried.current] = state_.values[carried.first];
  const LoopProgress* saved = state_.checkpoints->enter_loop(stage.index);
  state_.loops.emplace_back(stage.index, saved != nullptr ? saved->rounds : 0);
  if (saved != nullptr) work_done_ += static_cast<double>(saved->rounds) * work_in(state_, next_, stage.partner);
  if (loop.times > 0 && (saved == nullptr || !saved->finished)) return;
  next_ = stage.partner + 1;
  end_loop(loop, saved != nullptr && saved->converged);
}

void Executor::end_round(const Stage& stage) {
  const Loop& loop = state_.graph.loops[stage.index];
  const bool converged = loop.until != no_node && is_testing() && state_.values[loop.until].get<bool>();
  std::vector<HostArray> next_values;
  next_values.reserve(loop.states.size());
  for (const Loop::State& carried : loop.states) next_values.push_back(state_.values[carried.next]);
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const NodeId current = loop.states[i].current;
    if (state_.graph[current].is_replicated()) {
      state_.values[current] = std::move(next_values[i]);
    } else {
      std::swap(state_.stores[state_.plan.store_of.at(current)], state_.stores[state_.plan.next_store_of.at(current)]);
    }
  }
  if (++state_.loops.back().second == loop.times || converged) return end_loop(loop, converged);
  next_ = stage.partner + 1;
  // Passes look out for checkpoints, but a loop over scalars has none.
  constexpr Index most_unwatched_rounds = 4096;
  if (++unwatched_rounds_ % most_unwatched_rounds == 0 &&
      state_.comm.all_reduce(state_.checkpoints->is_due() ? 1 : 0, Combine::max) == 1)
    state_.checkpoints->take();
}

void Executor::end_loop(const Loop& loop, bool converged) {
  for (const Loop::State& carried : loop.states) state_.values[carried.last] = state_.values[carried.current];
  const auto [index, rounds] = state_.loops.back();
  state_.values[loop.iterations] = HostArray::scalar(rounds);
  state_.rounds_run += rounds;
  state_.loops.pop_back();
  state_.checkpoints->leave_loop(index, rounds, converged);
  if (loop.until == no_node) return;
  state_.values[loop.converged] = HostArray::scalar(converged);
  const Node& node = state_.graph[loop.node];
  if (converged || !observer_.on_warning) return;
  observer_.on_warning(fmt::format("{}'until' of {} does not hold after {}", node.where.prefix(), node.label,
                                   counted(loop.times, "round")));
}

void Executor::discover(const Pass& pass) {
  bool found = false;
  for (const Root& root : pass.roots) {
    found = found || (root.kind == Root::Kind::reduce && state_.found.table_rows.contains(root.node));
    if (root.kind != Root::Kind::gather || !opens_an_axis(state_.graph, root.node)) continue;
    auto positions = std::make_shared<std::vector<Index>>();
    state_.comm.together([&] {
      *positions = true_positions(state_.graph[root.node], state_.values[root.node], state_.plan.resources.rank_bytes);
    });
    if (positions->empty() && observer_.on_warning) {
      const Node& node = state_.graph[root.node];
      observer_.on_warning(fmt::format("{}'where' of {} is true nowhere", node.where.prefix(), node.label));
    }
    state_.found.true_positions[root.node] = std::move(positions);
    found = true;
  }
  if (!found) return;
  state_.comm.together([&] {
    state_.graph = rebuild_(state_.found);
    Plan plan = make_plan(state_.graph, state_.plan.resources);
    if (plan.stages.size() != state_.plan.stages.size() ||
        plan.resources.keeps_nothing != state_.plan.resources.keeps_nothing) {
      fail("the lengths found in the data need more memory than was planned for; try a larger --memory");
    }
    // Lanes keep the buffers that they have.
    plan.staging_bytes = state_.plan.staging_bytes;
    state_.plan = std::move(plan);
  });
  allow_readers();
  work_total_ = work_in(state_, 0, state_.plan.stages.size());
}

}  // namespace slabflow
