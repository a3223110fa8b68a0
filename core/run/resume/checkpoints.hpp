#pragma once

#include "core/run/resume/remaining.hpp"
#include "core/run/resume/work_folder.hpp"

namespace slabflow {

struct RunState;

/// Thrown on all ranks at once, after a checkpoint.
class Stopped : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CheckpointOptions {
  /// Any thread may call it. Once it is true on a rank it stays so, and the run stops with a checkpoint.
  std::function<bool()> should_stop{};
  /// Between checkpoints; 0 for none. By default ten minutes, or longer if they would cost over 2% of the time.
  std::optional<double> seconds{};
};

/// Keeps a run's record, and writes it when that is due. Methods are collective unless they say otherwise.
class Checkpoints {
 public:
  /// `record` is an earlier run's, or a fresh one. Not collective.
  Checkpoints(RunState& state, CheckpointOptions options, std::filesystem::path folder, Record record,
              const WatchedFiles& inputs);

  const std::filesystem::path& folder() const { return folder_; }
  const Remaining& remaining() const { return remaining_; }
  /// Not collective. The root stands outside any loop.
  RootProgress& progress_of(const Root& root);
  /// Not collective.
  void forget_roots() { record_.roots.clear(); }
  /// Not collective.
  void note_share(double share) { record_.share = std::max(record_.share, share); }

  /// Not collective, and safe on any thread.
  bool should_stop() const { return options_.should_stop && options_.should_stop(); }
  /// Not collective: whether this rank wants a checkpoint. Now and then it also fails the run if an input has changed.
  bool is_due();
  /// No lane is at work, and the roots' progress is up to date. Throws Stopped if any rank should stop.
  void take();

  /// Restores the states of a loop that has just begun, and gives its record if it has one.
  const LoopProgress* enter_loop(int index);
  /// Not collective.
  void leave_loop(int index, Index rounds, bool converged);
  /// Comes before the stores that end before this stage are freed.
  void release_stores(int stage);
  /// Not collective. The run is over, and has no more use for its checkpoint.
  void discard();

 private:
  /// An array that a finished loop has left, and that is in no checkpoint yet.
  struct Unsaved {
    std::string loop;
    size_t state;
    int store;
  };

  LoopProgress scalars_of(const Loop& loop, Index rounds) const;
  void note_arrays_of(const Loop& loop, const std::string& key);
  std::string next_file();
  void claim_folder();
  void save_loops();
  void save_tables();
  void publish();

  RunState& state_;
  CheckpointOptions options_;
  std::filesystem::path folder_;
  Record record_;
  const WatchedFiles& inputs_;
  Remaining remaining_;
  std::optional<WorkFolder> own_folder_;  ///< on rank 0, for a job that has no output
  std::vector<Unsaved> unsaved_;
  double interval_;
  double last_taken_;
  double next_look_ = 0;
};

std::string damage_in(const std::filesystem::path& folder);
/// Throws that as a UserError if the part's file is missing or cut short.
void check_length(const std::filesystem::path& folder, const SavedPart& part, Index element_bytes);

}  // namespace slabflow
