#include "core/session/loop_runner.hpp"

#include "core/execute/read_back.hpp"

#include "core/base/text.hpp"

namespace slabflow {
namespace {

void add_compared(const Graph& graph, NodeId id, std::vector<formula::Program>& parts) {
  using formula::Op;
  const auto* scalar = graph[id].kind.find<Node::Scalar>();
  if (scalar == nullptr || graph[id].dtype != SLABFLOW_BOOL) return;
  for (const NodeId input : graph[id].after) add_compared(graph, input, parts);
  for (const formula::Instruction& instruction : scalar->program.code) {
    // A value that is compared with itself is being asked whether it is NaN.
    if (!is_comparison(instruction.op) || instruction.arguments[0] == instruction.arguments[1]) continue;
    for (const int argument : instruction.arguments) {
      if (is_real(scalar->program.code[argument].type())) parts.push_back(scalar->program.part(argument));
    }
  }
}

}  // namespace

LoopRunner::LoopRunner(const PassContext& run, StageRunner& stages, Checkpoints& checkpoints, const Observer& observer,
                       int begin)
    : run_(run),
      stages_(stages),
      checkpoints_(checkpoints),
      observer_(observer),
      begin_(begin),
      end_(run.plan.stages[begin].partner),
      loop_(run.graph.loops[run.plan.stages[begin].index]) {
  const Stage& last = run.plan.stages[end_ - 1];
  if (last.kind == Stage::Kind::pass && run.plan.passes[last.index].rounds > 1) deep_sweep_ = &run.plan.stages[--end_];
  replay_.emplace(run, stages, loop_, std::span(run.plan.stages).subspan(begin + 1, end_ - begin - 1), deep_sweep_);
  if (loop_.until != no_node) add_compared(run.graph, loop_.until, compared_);
}

void LoopRunner::begin_records() {
  for (const Root* root : records_written_by(run_.plan, loop_)) {
    const Root::ToFile& file = root->kind.as<Root::ToFile>();
    const SavedArray& array = root->saved_in(run_.graph);
    run_.sinks[file.output]->begin(file.entry, array);
    const Index entries = rounds() / run_.graph[root->record].kind.as<Node::Recorded>().every;
    if (entries == 0) continue;
    check_written(run_, checkpoints_, *root, {Box::whole(array.shape).with_range(0, 0, entries)},
                  run_.held.checksums[{file.output, file.entry}]);
  }
}

Index LoopRunner::run() {
  RunState& held = run_.held;
  const int index = run_.plan.stages[begin_].index;
  for (const Loop::State& state : loop_.states) held.values[state.current] = held.values[state.first];
  const LoopProgress* saved = checkpoints_.enter_loop(index);
  depth_ = held.loops.size();
  held.loops.emplace_back(index, saved != nullptr ? saved->rounds : 0);
  if (saved != nullptr) stages_.count_work(begin_ + 1, run_.plan.stages[begin_].partner, saved->rounds);
  if (!loop_.records.empty()) begin_records();
  if (last_look_ == 0) last_look_ = Meter::now();
  inner_rounds_ = 0;

  bool converged = saved != nullptr && saved->converged;
  const Index depth = deep_sweep_ != nullptr ? run_.plan.passes[deep_sweep_->index].rounds : 0;
  replay_->forget();
  while (!converged && rounds() < loop_.times) {
    if (rounds_since_look_ >= rounds_between_looks_) agree_and_report();
    const Index plain = run_.graph.plain_rounds_after(loop_, rounds());
    const bool goes_deep = depth > 0 && plain >= depth;
    const Occasions due = run_.graph.occasions_in(loop_, rounds() + 1);
    const Index before_look = std::min(plain, rounds_between_looks_ - rounds_since_look_);
    Index done = replay_->run(due, goes_deep, before_look, loop_.times - rounds());
    if (done > 0) stages_.count_work(begin_ + 1, run_.plan.stages[begin_].partner, done);
    if (done == 0) done = goes_deep ? run_deep_sweep() : run_round(due);
    converged = conclude_round(due);
    advance_states(held.known_values(std::max(static_cast<int>(held.rounds_ahead.size()) - 1, 0)));
    held.rounds_ahead.clear();
    rounds() += done;
    rounds_since_look_ += done;
  }
  const Index own = rounds();
  finish(converged);
  return own + inner_rounds_;
}

Index LoopRunner::run_round(Occasions due) {
  for (int next = begin_ + 1; next < end_; ++next) {
    const Stage& stage = run_.plan.stages[next];
    if (stage.kind == Stage::Kind::loop_begin) {
      std::unique_ptr<LoopRunner>& inner = inner_[next];
      if (!inner) inner = std::make_unique<LoopRunner>(run_, stages_, checkpoints_, observer_, next);
      stages_.await_reductions();
      inner_rounds_ += inner->run();
      next = stage.partner;
    } else if ((stage.occasions & due) != 0) {
      stages_.run(stage, due, is_watched());
    }
  }
  stages_.await_reductions();
  return 1;
}

/// In a loop with a deep sweep no scalar depends on an array, so those of all its rounds are evaluated beforehand.
Index LoopRunner::run_deep_sweep() {
  RunState& held = run_.held;
  const int depth = run_.plan.passes[deep_sweep_->index].rounds;
  held.rounds_ahead.resize(depth);
  for (int round = 0; round < depth; ++round) {
    for (const Loop::State& state : loop_.states) {
      if (round > 0 && run_.graph[state.current].is_replicated())
        held.rounds_ahead[round][state.current] = held.known_values(round - 1)(state.next);
    }
    for (const Stage& stage : std::span(run_.plan.stages).subspan(begin_, end_ - begin_)) {
      if (stage.kind != Stage::Kind::scalar || (stage.occasions & every_round) == 0) continue;
      held.rounds_ahead[round][stage.index] =
          formula::evaluate(run_.graph[stage.index].kind.as<Node::Scalar>().program, held.known_values(round));
    }
  }
  stages_.run(*deep_sweep_, every_round, is_watched());
  return depth;
}

bool LoopRunner::conclude_round(Occasions due) {
  RunState& held = run_.held;
  for (const auto& [place, checksum] : std::exchange(held.entry_checksums, {})) held.checksums[place] += checksum;
  for (size_t i = 0; i < loop_.records.size(); ++i) {
    const NodeId id = loop_.records[i];
    const Node::Recorded& record = run_.graph[id].kind.as<Node::Recorded>();
    if ((due & when_recorded(i)) == 0 || !run_.plan.live[id] || !run_.graph[record.value].is_replicated()) continue;
    HostArray& value = held.values[record.value];
    if (value.shape().empty()) last_entries_[id] = value;
    const auto store = run_.plan.store_of.find(id);
    if (store == run_.plan.store_of.end() || !held.stores[store->second]) continue;
    run_.rank.error.attempt([&] {
      held.stores[store->second]->put(*run_.buffers.mover, value.view().as_entry(rounds() / record.every).box,
                                      value.data());
    });
  }
  if ((due & when_tested) == 0) return false;
  warn_of_nan();
  return held.values[loop_.until].get<bool>();
}

void LoopRunner::warn_of_nan() {
  const auto gives_nan = [&](const formula::Program& part) {
    return is_nan(formula::evaluate(part, run_.held.known_values()).get<double>());
  };
  if (std::ranges::none_of(compared_, gives_nan)) return;
  compared_.clear();
  const Node& node = run_.graph[loop_.node];
  if (observer_.on_warning && run_.held.loop_warnings.emplace(loop_.node, "nan").second)
    observer_.on_warning(fmt::format("{}'until' of {} compares a NaN in round {}; the loop may have diverged",
                                     node.where.prefix(), node.label, rounds() + 1));
}

void LoopRunner::advance_states(const Values& values) {
  RunState& held = run_.held;
  std::vector<std::pair<NodeId, HostArray>> scalars;
  for (const Loop::State& state : loop_.states) {
    if (run_.graph[state.current].is_replicated()) scalars.emplace_back(state.current, values(state.next));
  }
  for (auto& [id, value] : scalars) held.values[id] = std::move(value);
  swap_states(run_, loop_);
}

void LoopRunner::agree_and_report() {
  constexpr double wanted_seconds = 0.05;
  constexpr double ticks_per_second = 1e9;
  RankContext& rank = run_.rank;
  rank.error.attempt([&] { run_.lanes.finish(); });
  enum Field { due, failed, ticks };
  std::array<Index, 3> all{checkpoints_.is_due() ? 1 : 0, 0,
                           static_cast<Index>((Meter::now() - last_look_) * ticks_per_second)};
  all[failed] = rank.error.failed() ? 1 : 0;
  rank.comm.all_reduce(all, Combine::max);
  if (all[failed] > 0) rank.agree();
  if (depth_ == 0) {
    std::string position = fmt::format("{} after {}", run_.graph[loop_.node].label, counted(rounds(), "round"));
    for (const auto& [id, value] : last_entries_)
      position += fmt::format(", {} {}", split(run_.graph[id].label, '.').back(),
                              is_real(value.dtype()) ? fmt::format("{:.6g}", value.get<double>()) : value.text());
    stages_.set_position(std::move(position));
  }
  rank.error.attempt([&] { stages_.report_progress(); });
  if (all[due] > 0) checkpoints_.take_checkpoint();
  const double fitting =
      wanted_seconds * ticks_per_second * static_cast<double>(rounds_since_look_) / static_cast<double>(all[ticks] + 1);
  // Rounds may grow slower, so the looks thin out step by step.
  rounds_between_looks_ = std::clamp<Index>(convert<Index>(fitting), 1, 4 * rounds_since_look_);
  rounds_since_look_ = 0;
  last_look_ = Meter::now();
}

void LoopRunner::finish(bool converged) {
  RunState& held = run_.held;
  for (const Loop::State& state : loop_.states) held.values[state.last] = held.values[state.current];
  const auto [index, count] = held.loops.back();
  held.values[loop_.iterations] = HostArray::scalar(count);
  held.loops.pop_back();
  if (depth_ == 0) {
    // A loop is noted as finished only if no rank has failed in it.
    run_.rank.error.attempt([&] { run_.lanes.finish(); });
    run_.rank.agree();
    stages_.set_position({});
    for (const Root* root : records_written_by(run_.plan, loop_)) {
      const Root::ToFile& file = root->kind.as<Root::ToFile>();
      run_.sinks[file.output]->end(file.entry, held.checksums[{file.output, file.entry}]);
    }
  }
  checkpoints_.leave_loop(index, count, converged);
  if (loop_.until == no_node) return;
  if (!loop_.records.empty()) held.found.rounds[loop_.node] = count;
  held.values[loop_.converged] = HostArray::scalar(converged);
  const Node& node = run_.graph[loop_.node];
  if (converged || !observer_.on_warning || !held.loop_warnings.emplace(loop_.node, "until").second) return;
  observer_.on_warning(fmt::format("{}'until' of {} does not hold after {}", node.where.prefix(), node.label,
                                   counted(loop_.times, "round")));
}

}  // namespace slabflow
