#pragma once

#include "core/execute/pass_runner.hpp"
#include "core/session/checkpoints.hpp"

namespace slabflow {

/// What a caller can watch. Each is optional, and is called on every rank by the thread that runs the job.
struct Observer {
  /// The job has passed every check.
  std::function<void()> on_start;
  /// The share of the work that is done.
  std::function<void(double)> on_progress;
  std::function<void(const std::string&)> on_warning;
  /// What a user would like to know, and may also do without.
  std::function<void(const std::string&)> on_notice;
  CleanupListener on_cleanup;
};

/// Runs the stages of a plan. Every method is collective, and throws only AgreedError or Stopped.
class Executor {
 public:
  /// The outputs of `setup` are open.
  Executor(RankContext& rank, Graph graph, Plan plan, CheckpointSetup setup, const OutputChecker& formats,
           Observer observer = {}, CallerArrays bound_inputs = {});

  /// Its graph and plan are those of the current segment.
  const PassContext& context() const { return run_; }
  /// Of all loops that have ended.
  Index rounds_run() const { return rounds_run_; }
  /// Not collective. The run is over, and has no more use for its checkpoint.
  void discard_checkpoint() { checkpoints_->discard(); }

  /// Stores that the plan delivers are left.
  void run_all();
  /// Runs the stages before `end`.
  void run_until(int end);
  /// Runs the next stage, which is a pass, and stays before it. This is for benchmarks.
  void repeat_next();
  /// Waits for all queued work.
  void finish();

 private:
  void allow_readers() const;
  void enter_stage();
  void leave_stage();
  void run_pass(const Stage& stage);
  void begin_loop(const Stage& stage);
  void end_round(const Stage& stage);
  void end_loop(const Loop& loop, bool converged);
  void evaluate(NodeId id);
  /// Plans the next segment, if this pass has found lengths or positions.
  void end_segment(const Pass& pass);
  void estimate_work();
  double work_in(size_t first, size_t end) const;
  bool is_testing() const;

  Graph graph_;
  Plan plan_;
  Holdings held_;
  ExchangeBuffers buffers_;
  LanePool lanes_;
  PassContext run_;
  RunningLoops loops_;
  Index rounds_run_ = 0;
  std::optional<Checkpoints> checkpoints_;
  const OutputChecker& formats_;
  Observer observer_;
  int next_ = 0;
  int entered_ = -1;  ///< the last stage whose memory has been allocated
  Index unwatched_rounds_ = 0;
  std::map<int, std::unique_ptr<PassRunner>> runners_;
  std::vector<double> pass_work_;
  double work_done_ = 0;
  double work_total_ = 0;
};

}  // namespace slabflow
