#pragma once

#include "core/execute/pass_runner.hpp"
#include "core/session/stage_runner.hpp"

namespace slabflow {

/// Runs the stages of a plan. Every method is collective, and throws only AgreedError or Stopped.
class Executor {
 public:
  /// The outputs in `setup` must be open.
  Executor(RankContext& rank, Graph graph, Plan plan, CheckpointSetup setup, const OutputChecker& formats,
           Observer observer = {}, CallerArrays bound_inputs = {});

  /// The context has the graph and the plan of the current segment.
  const PassContext& context() const { return run_; }
  /// Counts the rounds of all loops that have ended.
  Index rounds_run() const { return rounds_run_; }
  /// Not collective. The run is over, and has no more use for its checkpoint.
  void discard_checkpoint() { checkpoints_->discard(); }

  /// Runs all stages that are left. The stores of delivered arrays stay allocated.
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
  /// Takes the positions that this pass has gathered, and says whether it has found those or a length.
  bool has_found_lengths(const Pass& pass);
  void plan_segment();

  Graph graph_;
  Plan plan_;
  RunState held_;
  ExchangeBuffers buffers_;
  LanePool lanes_;
  PassContext run_;
  Index rounds_run_ = 0;
  std::optional<Checkpoints> checkpoints_;
  const OutputChecker& formats_;
  Observer observer_;
  int next_ = 0;
  int entered_ = -1;  ///< the last stage whose memory has been allocated
  std::optional<StageRunner> stages_;
};

}  // namespace slabflow
