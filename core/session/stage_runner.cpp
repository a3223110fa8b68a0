#include "core/session/stage_runner.hpp"

#include "core/plan/prediction.hpp"

namespace slabflow {

PassRunner& StageRunner::runner_of(const Stage& stage) {
  std::unique_ptr<PassRunner>& runner = runners_[stage.index];
  if (!runner) run_.rank.comm.together([&] { runner = std::make_unique<PassRunner>(run_, checkpoints_, stage.index); });
  return *runner;
}

void StageRunner::run(const Stage& stage, Occasions due, bool watched) {
  if (stage.kind == Stage::Kind::scalar) {
    if (!waits(stage.index)) return evaluate(stage.index);
    awaited_.insert(waiting_scalars_.emplace_back(stage.index));
    return;
  }
  const double work = (stage.occasions & every_round) != 0 ? pass_work_[stage.index] : 0;
  const auto elements = static_cast<double>(std::max<Index>(run_.plan.passes[stage.index].domain.shape.product(), 1));
  const auto report = [&](Index done) { report_progress(work * static_cast<double>(done) / elements); };
  const std::function<void()> await_scalars = [&] { await_reductions(); };
  std::unique_ptr<Totals> totals = runner_of(stage).run(due, watched ? PassRunner::Progress(report) : nullptr,
                                                        waits(run_.plan.passes[stage.index]) ? await_scalars : nullptr);
  work_done_ += work;
  if (!totals) return;
  for (const NodeId id : totals->nodes()) awaited_.insert(id);
  under_way_.push_back(std::move(totals));
  if (run_.held.loops.empty() || run_.rank.comm.size() == 1) await_reductions();
}

void StageRunner::await_reductions() {
  for (; !under_way_.empty(); under_way_.pop_front()) under_way_.front()->finish();
  for (const NodeId id : std::exchange(waiting_scalars_, {})) evaluate(id);
  awaited_.clear();
}

bool StageRunner::waits(NodeId id) const {
  const auto is_awaited = [&](NodeId other) { return awaited_.contains(other); };
  return !awaited_.empty() && (is_awaited(id) || std::ranges::any_of(run_.graph[id].dependencies(), is_awaited));
}

bool StageRunner::waits(const Pass& pass) const {
  const auto node_waits = [&](NodeId id) { return waits(id); };
  const auto task_waits = [&](const Task& task) {
    // What is loaded from a store has been computed, whatever it was made from.
    return task.store() == none && (waits(task.node) || std::ranges::any_of(task.fused, node_waits));
  };
  return !awaited_.empty() &&
         (std::ranges::any_of(pass.tasks, task_waits) || std::ranges::any_of(pass.roots, node_waits, &Root::node));
}

void StageRunner::evaluate(NodeId id) {
  RunState& held = run_.held;
  const Node& node = run_.graph[id];
  HostArray& value = held.values[id];
  if (const auto* scalar = node.kind.find<Node::Scalar>())
    value = formula::evaluate(scalar->program, held.known_values());
  if (const auto* constant = node.kind.find<Node::Constant>()) value = constant->value;
  if (const auto* length = node.kind.find<Node::Length>())
    value = HostArray::scalar(run_.graph[length->array].domain.shape[length->axis]);
  if (node.kind.is<Node::Picked>()) held.picked[id] = held.found.positions.at(node.after[0]);
}

void StageRunner::report_progress(double more_work) {
  const double share = work_total_ == 0 ? 0 : std::min((work_done_ + more_work) / work_total_, 1.0);
  checkpoints_.note_share(share);
  if (observer_.on_progress) observer_.on_progress(share, position_);
}

void StageRunner::estimate_work(int first) {
  pass_work_.clear();
  const MachineModel& machine = MachineModel::typical(run_.plan.resources.on_gpu);
  for (const PassTime& time : predict(run_.graph, run_.plan, machine).passes) pass_work_.push_back(time.seconds_each);
  work_total_ = work_done_ + work_in(first, static_cast<int>(run_.plan.stages.size()));
}

void StageRunner::count_work(int first, int end, Index times) {
  work_done_ += static_cast<double>(times) * work_in(first, end);
}

double StageRunner::work_in(int first, int end) const {
  double total = 0;
  const auto stages = std::span(run_.plan.stages).subspan(first, end - first);
  const std::vector<double> runs = runs_of_stages(run_.graph, stages);
  for (size_t i = 0; i < stages.size(); ++i) {
    if (stages[i].kind == Stage::Kind::pass && (stages[i].occasions & every_round) != 0)
      total += runs[i] * pass_work_[stages[i].index];
  }
  return total;
}

}  // namespace slabflow
