#include "core/session/executor.hpp"

#include "core/base/text.hpp"
#include "core/plan/traffic.hpp"

namespace slabflow {
namespace {

TableLayout layout_of(const Graph& graph, const TablePlan& table) {
  TableLayout layout{{}, table.backend_bytes, table.host_bytes};
  for (const NodeId column : table.columns)
    layout.columns.push_back({graph[column].kind.as<Node::Column>().number,
                              column_row_bytes(graph[table.reduce], graph[column].kind.as<Node::Column>().number)});
  return layout;
}

HostArray true_positions(const Node& gather, const HostArray& mask, Index rank_bytes) {
  const std::span flags(mask.data(), mask.shape()[0]);
  const Index count = std::ssize(flags) - std::ranges::count(flags, std::byte{0});
  const Index bytes = 2 * std::ssize(flags) + count * Index{sizeof(Index)};
  HostArray positions;
  try {
    if (bytes > rank_bytes) throw std::bad_alloc();
    positions = HostArray(SLABFLOW_INT64, {count});
  } catch (const std::bad_alloc&) {
    fail(
        "{}every rank holds the {} positions that the mask of '{}' keeps, and has not the {} for that; take along a "
        "shorter axis, or mask with where()",
        gather.where.prefix(), count, gather.label, describe_bytes(bytes));
  }
  for (Index i = 0, next = 0; i < std::ssize(flags); ++i) {
    if (flags[i] != std::byte{0}) positions.words()[next++] = i;
  }
  return positions;
}

}  // namespace

Executor::Executor(RankContext& rank, Graph graph, Plan plan, CheckpointSetup setup, const OutputChecker& formats,
                   Observer observer, CallerArrays bound_inputs)
    : graph_(std::move(graph)),
      plan_(std::move(plan)),
      lanes_(rank),
      run_{graph_, plan_, rank, held_, lanes_, buffers_, setup.outputs.sinks()},
      formats_(formats),
      observer_(std::move(observer)) {
  estimate_work();
  allow_readers();
  held_.values.resize(graph_.nodes.size());
  held_.stores.resize(plan_.stores.size());
  held_.bound_inputs = std::move(bound_inputs);
  rank.comm.together([&] {
    checkpoints_.emplace(run_, loops_, std::move(setup));
    if (!plan_.stores.empty() || !plan_.tables.empty() || !held_.bound_inputs.empty())
      buffers_.allocate(rank, plan_.staging_bytes, plan_.resources.device_messages);
  });
}

void Executor::allow_readers() const {
  for (const auto& [input, allowance] : plan_.readers) graph_[input].source()->allow(allowance);
}

void Executor::run_all() {
  run_until(static_cast<int>(plan_.stages.size()));
  finish();
}

void Executor::finish() {
  run_.rank.error.attempt([&] { lanes_.finish(); });
  run_.rank.agree();
}

void Executor::run_until(int end) {
  while (next_ < end) {
    enter_stage();
    const Stage stage = plan_.stages[next_++];
    if (stage.test_only && !is_testing()) continue;
    if (stage.kind == Stage::Kind::scalar) {
      evaluate(stage.index);
    } else if (stage.kind == Stage::Kind::pass) {
      run_pass(stage);
    } else if (stage.kind == Stage::Kind::loop_begin) {
      begin_loop(stage);
    } else {
      end_round(stage);
    }
    if (!loops_.empty() || stage.kind == Stage::Kind::scalar) continue;
    leave_stage();
    if (stage.kind == Stage::Kind::pass) end_segment(plan_.passes[stage.index]);
  }
}

void Executor::repeat_next() {
  checkpoints_->forget_roots();
  enter_stage();
  run_pass(plan_.stages[next_]);
}

void Executor::enter_stage() {
  if (next_ <= entered_ || !loops_.empty() || plan_.stages[next_].kind == Stage::Kind::scalar) return;
  const int after = std::exchange(entered_, next_);
  const auto starts_now = [&](int first) { return first > after && first <= next_; };
  run_.rank.comm.together([&] {
    for (size_t i = 0; i < held_.stores.size(); ++i) {
      const StorePlan& store = plan_.stores[i];
      const Node& node = graph_[store.node];
      const std::optional<Box> part =
          starts_now(store.first_stage) ? store.split.part(run_.rank.comm.rank()) : std::nullopt;
      if (part)
        held_.stores[i] = std::make_unique<Store>(run_.rank.device, store.place, node.dtype,
                                                  store.held(*part, node.domain.shape), run_.rank.scratch);
    }
    for (const TablePlan& table : plan_.tables) {
      if (starts_now(table.first_stage))
        held_.tables[table.reduce] =
            std::make_unique<Table>(layout_of(graph_, table), run_.rank.device, run_.rank.scratch);
    }
  });
}

void Executor::leave_stage() {
  finish();
  runners_.clear();
  checkpoints_->release_stores(next_);
  for (size_t i = 0; i < held_.stores.size(); ++i) {
    const StorePlan& store = plan_.stores[i];
    if (store.last_stage < next_ && !graph_.delivers(store.node)) held_.stores[i].reset();
  }
  for (const TablePlan& table : plan_.tables) {
    if (table.last_stage < next_) held_.tables.erase(table.reduce);
  }
}

void Executor::run_pass(const Stage& stage) {
  const Pass& pass = plan_.passes[stage.index];
  std::unique_ptr<PassRunner>& runner = runners_[stage.index];
  if (!runner)
    run_.rank.comm.together([&] { runner = std::make_unique<PassRunner>(run_, *checkpoints_, stage.index); });
  const double work = stage.test_only ? 0 : pass_work_[stage.index];
  runner->run(is_testing(), [&](Index elements) {
    const double share =
        static_cast<double>(elements) / static_cast<double>(std::max<Index>(pass.domain.shape.product(), 1));
    if (work_total_ == 0) return;
    const double overall = std::min((work_done_ + share * work) / work_total_, 1.0);
    checkpoints_->note_share(overall);
    if (observer_.on_progress) observer_.on_progress(overall);
  });
  work_done_ += work;
  unwatched_rounds_ = 0;
}

bool Executor::is_testing() const {
  return loops_.empty() || (loops_.back().second + 1) % graph_.loops[loops_.back().first].every == 0;
}

void Executor::begin_loop(const Stage& stage) {
  const Loop& loop = graph_.loops[stage.index];
  for (const Loop::State& carried : loop.states) held_.values[carried.current] = held_.values[carried.first];
  const LoopProgress* saved = checkpoints_->enter_loop(stage.index);
  loops_.emplace_back(stage.index, saved != nullptr ? saved->rounds : 0);
  if (saved != nullptr) work_done_ += static_cast<double>(saved->rounds) * work_in(next_, stage.partner);
  if (loop.times > 0 && (saved == nullptr || !saved->finished)) return;
  next_ = stage.partner + 1;
  end_loop(loop, saved != nullptr && saved->converged);
}

void Executor::end_round(const Stage& stage) {
  const Loop& loop = graph_.loops[stage.index];
  const bool converged = loop.until != no_node && is_testing() && held_.values[loop.until].get<bool>();
  std::vector<HostArray> next_values;
  next_values.reserve(loop.states.size());
  for (const Loop::State& carried : loop.states) next_values.push_back(held_.values[carried.next]);
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const NodeId current = loop.states[i].current;
    if (graph_[current].is_replicated()) {
      held_.values[current] = std::move(next_values[i]);
    } else {
      std::swap(held_.stores[plan_.store_of.at(current)], held_.stores[plan_.next_store_of.at(current)]);
    }
  }
  if (++loops_.back().second == loop.times || converged) return end_loop(loop, converged);
  next_ = stage.partner + 1;
  // Passes look out for checkpoints, but a loop over scalars has none.
  constexpr Index most_unwatched_rounds = 4096;
  if (++unwatched_rounds_ % most_unwatched_rounds == 0 &&
      run_.rank.comm.all_reduce(checkpoints_->is_due() ? 1 : 0, Combine::max) == 1)
    checkpoints_->take_checkpoint();
}

void Executor::end_loop(const Loop& loop, bool converged) {
  for (const Loop::State& carried : loop.states) held_.values[carried.last] = held_.values[carried.current];
  const auto [index, rounds] = loops_.back();
  held_.values[loop.iterations] = HostArray::scalar(rounds);
  rounds_run_ += rounds;
  loops_.pop_back();
  checkpoints_->leave_loop(index, rounds, converged);
  if (loop.until == no_node) return;
  held_.values[loop.converged] = HostArray::scalar(converged);
  const Node& node = graph_[loop.node];
  if (converged || !observer_.on_warning) return;
  observer_.on_warning(fmt::format("{}'until' of {} does not hold after {}", node.where.prefix(), node.label,
                                   counted(loop.times, "round")));
}

void Executor::evaluate(NodeId id) {
  const Node& node = graph_[id];
  HostArray& value = held_.values[id];
  if (const auto* scalar = node.kind.find<Node::Scalar>())
    value = formula::evaluate(scalar->program, held_.known_values());
  if (const auto* constant = node.kind.find<Node::Constant>()) value = constant->value;
  if (const auto* length = node.kind.find<Node::Length>())
    value = HostArray::scalar(graph_[length->array].domain.shape[length->axis]);
  if (node.kind.is<Node::Picked>()) held_.picked[id] = held_.found.positions.at(node.after[0]);
}

void Executor::end_segment(const Pass& pass) {
  using Use = Node::Gather::Use;
  bool has_found = false;
  for (const Root& root : pass.roots) {
    const Node& node = graph_[root.node];
    has_found = has_found || (root.kind.is<Root::ToReduce>() && held_.found.table_rows.contains(root.node));
    const Use use = root.kind.is<Root::ToGather>() ? node.kind.as<Node::Gather>().use : Use::values;
    if (use == Use::values) continue;
    std::shared_ptr<const Positions>& positions = held_.found.positions[root.node];
    const HostArray& gathered = held_.values[root.node];
    run_.rank.comm.together([&] {
      positions = std::make_shared<Positions>(
          use == Use::mask ? true_positions(node, gathered, plan_.resources.rank_bytes) : gathered);
    });
    if (use == Use::mask && positions->list.words().empty() && observer_.on_warning)
      observer_.on_warning(fmt::format("{}'where' of {} is true nowhere", node.where.prefix(), node.label));
    has_found = true;
  }
  if (!has_found) return;
  run_.rank.comm.together([&] {
    graph_ = with_lengths(std::move(graph_), held_.found, formats_);
    plan_ = plan_next_segment(graph_, plan_);
  });
  allow_readers();
  estimate_work();
}

void Executor::estimate_work() {
  pass_work_.clear();
  for (const Pass& pass : plan_.passes) pass_work_.push_back(time_of(graph_, plan_, pass));
  work_total_ = work_done_ + work_in(next_, plan_.stages.size());
}

double Executor::work_in(size_t first, size_t end) const {
  double total = 0;
  std::vector<double> rounds{1};
  for (const Stage& stage : std::span(plan_.stages).subspan(first, end - first)) {
    if (stage.kind == Stage::Kind::loop_begin)
      rounds.push_back(rounds.back() * static_cast<double>(graph_.loops[stage.index].times));
    if (stage.kind == Stage::Kind::loop_end) rounds.pop_back();
    if (stage.kind == Stage::Kind::pass && !stage.test_only) total += rounds.back() * pass_work_[stage.index];
  }
  return total;
}

}  // namespace slabflow
