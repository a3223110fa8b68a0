#include "core/session/executor.hpp"

#include "core/base/text.hpp"
#include "core/execute/rehearsal.hpp"
#include "core/session/loop_runner.hpp"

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
      run_{graph_, plan_, rank, held_, lanes_, buffers_, setup.outputs.sinks(), setup.outputs.budget()},
      formats_(formats),
      observer_(std::move(observer)) {
  allow_readers();
  held_.values.resize(graph_.nodes.size());
  held_.stores.resize(plan_.stores.size());
  held_.bound_inputs = std::move(bound_inputs);
  rank.comm.together([&] {
    stages_.emplace(run_, checkpoints_.emplace(run_, std::move(setup)), observer_).estimate_work(0);
    compile_ahead(run_, 0);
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
    bool has_found = false;
    if (stage.kind == Stage::Kind::loop_begin) {
      rounds_run_ += LoopRunner(run_, *stages_, *checkpoints_, observer_, next_ - 1).run();
      next_ = stage.partner + 1;
      has_found = held_.found.rounds.contains(graph_.loops[stage.index].node);
    } else {
      stages_->run(stage);
    }
    if (stage.kind == Stage::Kind::scalar) continue;
    leave_stage();
    if (has_found || (stage.kind == Stage::Kind::pass && has_found_lengths(plan_.passes[stage.index]))) plan_segment();
  }
}

void Executor::repeat_next() {
  enter_stage();
  stages_->run(plan_.stages[next_]);
  checkpoints_->forget_roots();
}

void Executor::enter_stage() {
  if (next_ <= entered_ || plan_.stages[next_].kind == Stage::Kind::scalar) return;
  const int after = std::exchange(entered_, next_);
  const auto starts_now = [&](int first) { return first > after && first <= next_; };
  run_.rank.comm.together([&] {
    for (size_t i = 0; i < held_.stores.size(); ++i) {
      const StorePlan& store = plan_.stores[i];
      const Node& node = graph_[store.node];
      const std::optional<Box> part =
          starts_now(store.first_stage) ? store.split.part(run_.rank.comm.rank()) : std::nullopt;
      if (part)
        held_.stores[i] =
            std::make_unique<Store>(run_.rank.device, store.place, node.dtype, store.held(*part, node.domain.shape),
                                    run_.rank.scratch, store.is_record());
    }
    for (const TablePlan& table : plan_.tables) {
      if (!starts_now(table.first_stage)) continue;
      if (graph_[table.reduce].has_pattern(SLABFLOW_KEYED)) {
        held_.keyed[table.reduce] = std::make_unique<KeyedState>(run_.rank, table.backend_bytes + table.host_bytes,
                                                                 table.summary_bytes, table.used_results(graph_));
      } else {
        held_.tables[table.reduce] =
            std::make_unique<Table>(layout_of(graph_, table), run_.rank.device, run_.rank.scratch);
      }
    }
  });
}

void Executor::leave_stage() {
  finish();
  stages_->forget_passes();
  checkpoints_->release_stores(next_);
  for (size_t i = 0; i < held_.stores.size(); ++i) {
    const StorePlan& store = plan_.stores[i];
    if (store.last_stage < next_ && !graph_.delivers(store.node)) held_.stores[i].reset();
  }
  for (const TablePlan& table : plan_.tables) {
    if (table.last_stage >= next_) continue;
    held_.tables.erase(table.reduce);
    held_.keyed.erase(table.reduce);
  }
}

bool Executor::has_found_lengths(const Pass& pass) {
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
  return has_found;
}

void Executor::plan_segment() {
  run_.rank.comm.together([&] {
    graph_ = with_lengths(std::move(graph_), plan_.live, held_.found, formats_);
    plan_ = plan_next_segment(graph_, plan_);
  });
  allow_readers();
  stages_->estimate_work(next_);
}

}  // namespace slabflow
