#pragma once

#include <set>

#include "core/execute/pass_runner.hpp"
#include "core/session/checkpoints.hpp"
#include "core/session/observer.hpp"

namespace slabflow {

/// Runs single passes and scalars, and keeps count of the work that is done.
class StageRunner {
 public:
  StageRunner(const PassContext& run, Checkpoints& checkpoints, const Observer& observer)
      : run_(run), checkpoints_(checkpoints), observer_(observer) {}

  /// Collective. See PassRunner::run for what it means to be unwatched. In a loop, the scalars that come from a
  /// reduction get their values only when a later pass needs one, or on await_reductions().
  void run(const Stage& stage, Occasions due = every_round, bool watched = true);
  /// Collective. Waits for the reductions that are under way, and evaluates the scalars that have waited for them.
  void await_reductions();
  /// Collective. Gives the runner of a pass, which is made on first use and lasts until forget_passes().
  PassRunner& runner_of(const Stage& stage);
  void forget_passes() { runners_.clear(); }

  /// Reckons the work of the stages from this one on, by the current plan.
  void estimate_work(int first);
  /// Counts the work of the stages [first, end) as done `times` more times.
  void count_work(int first, int end, Index times);
  /// Tells the observer and the checkpoints how far the run is.
  void report_progress(double more_work = 0);
  /// Sets the text that the progress line shows beside the share.
  void set_position(std::string position) { position_ = std::move(position); }

 private:
  void evaluate(NodeId id);
  /// Whether a node is, or directly needs, a value that is still on its way.
  bool waits(NodeId id) const;
  bool waits(const Pass& pass) const;
  double work_in(int first, int end) const;

  const PassContext& run_;
  Checkpoints& checkpoints_;
  const Observer& observer_;
  std::map<int, std::unique_ptr<PassRunner>> runners_;
  std::deque<std::unique_ptr<Totals>> under_way_;
  std::vector<NodeId> waiting_scalars_;
  std::set<NodeId> awaited_;
  std::vector<double> pass_work_;
  double work_done_ = 0;
  double work_total_ = 0;
  std::string position_;
};

}  // namespace slabflow
