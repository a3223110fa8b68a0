#pragma once

#include "core/session/replay.hpp"
#include "core/session/stage_runner.hpp"

namespace slabflow {

/// Runs a loop of the plan, any number of times. Every method is collective, and throws only AgreedError or Stopped.
///
/// Slow rounds are watched like any pass. In fast ones the ranks only exchange halos and reduce, and about twenty times
/// a second they stop to agree on failures and checkpoints.
class LoopRunner {
 public:
  /// `begin` is the loop's first stage.
  LoopRunner(const PassContext& run, StageRunner& stages, Checkpoints& checkpoints, const Observer& observer,
             int begin);

  /// Runs the loop to its end, and gives the number of rounds that it and the loops inside it have taken.
  Index run();

 private:
  Index& rounds() const { return run_.held.loops[depth_].second; }
  bool is_watched() const { return rounds_between_looks_ == 1; }
  /// Begins the records that go to output files. A resumed run checks the entries that are there already.
  void begin_records();
  /// These give the number of rounds that they have run.
  Index run_round(Occasions due);
  Index run_deep_sweep();
  /// Records and tests what the round has made, and says whether `until` holds.
  bool conclude_round(Occasions due);
  void warn_of_nan();
  void advance_states(const Values& values);
  /// Has the ranks agree on failures, report progress, and take a checkpoint if one is due. It also chooses how many
  /// rounds go by until the next look.
  void agree_and_report();
  void finish(bool converged);

  const PassContext& run_;
  StageRunner& stages_;
  Checkpoints& checkpoints_;
  const Observer& observer_;
  int begin_;
  int end_;
  const Loop& loop_;
  size_t depth_ = 0;
  const Stage* deep_sweep_ = nullptr;
  std::map<int, std::unique_ptr<LoopRunner>> inner_;  ///< by their first stage
  std::optional<Replay> replay_;
  Index inner_rounds_ = 0;
  /// The real scalars that `until` compares. The list is emptied once one has been NaN, so that the warning comes only
  /// once.
  std::vector<formula::Program> compared_;
  /// The latest entry of each record of scalars, for the progress line.
  std::map<NodeId, HostArray> last_entries_;

  Index rounds_between_looks_ = 1;
  Index rounds_since_look_ = 0;
  double last_look_ = 0;
};

}  // namespace slabflow
