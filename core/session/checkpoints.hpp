#pragma once

#include "core/checkpoint/saved_array.hpp"
#include "core/execute/pass_context.hpp"
#include "core/session/fingerprints.hpp"
#include "core/session/remaining.hpp"

namespace slabflow {

/// Thrown on all ranks at once, when one of them should stop.
class Stopped : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CheckpointOptions {
  /// Any thread may call it. Once it is true on a rank it stays so, and the run stops with a checkpoint.
  std::function<bool()> should_stop{};
  /// The time between checkpoints, or 0 for none. By default it is ten minutes, or longer if checkpoints would cost
  /// over 2% of the time.
  std::optional<double> seconds{};
  /// Whether a run takes a checkpoint when it stops. If not, it leaves nothing behind.
  bool saves_on_stop = true;
};

/// Where a run keeps its checkpoint, and what it goes on from.
struct CheckpointSetup {
  CheckpointOptions options;
  std::filesystem::path folder;
  Record record;  ///< an earlier run's, or a fresh one
  const WatchedFiles& inputs;
  OutputFiles& outputs;
};

/// Keeps a run's record, and writes it when that is due. Methods are collective unless they say otherwise.
class Checkpoints : public Journal {
 public:
  /// Not collective.
  Checkpoints(const PassContext& run, CheckpointSetup setup);

  bool is_idle(int pass) const override { return remaining_.idle_passes[pass]; }
  bool can_skip(int store) const override { return run_.held.loops.empty() && remaining_.idle_stores[store]; }
  RootProgress* progress_of(const Root& root) override;
  const std::filesystem::path& folder() const override { return folder_; }
  bool should_stop() const override { return options_.should_stop && options_.should_stop(); }
  /// Now and then it also fails the run if an input has changed.
  bool is_due() override;
  /// Throws Stopped if any rank should stop.
  void take_checkpoint() override;

  /// Not collective.
  void forget_roots() { record_.roots.clear(); }
  /// Not collective.
  void note_share(double share) { record_.share = std::max(record_.share, share); }

  /// Restores the states and records of a loop that has just begun. Gives the loop's saved progress, or null if there
  /// is none.
  const LoopProgress* enter_loop(int index);
  /// Not collective.
  void leave_loop(int index, Index rounds, bool converged);
  /// Call this before freeing the stores that end before `stage`. It may take a checkpoint to save what a loop has left
  /// in them.
  void release_stores(int stage);
  /// Not collective. The run is over, and has no more use for its checkpoint.
  void discard();

 private:
  /// An array that a finished loop has left, and that is in no checkpoint yet.
  struct Unsaved {
    std::string loop;
    std::optional<size_t> state;  ///< nothing for a record
    int store;
  };

  /// Takes the loop's scalars into the record, and notes its arrays as unsaved.
  LoopProgress& note_loop(int index, Index rounds);
  void save_entries(LoopProgress& loop, int store);
  std::string next_file();
  void claim_folder();
  void save_loops();
  /// `save` writes the rows of this rank to a file, and gives its size.
  void save_rows(RootProgress& progress, const std::function<Index(const std::filesystem::path&)>& save);
  void save_tables();
  SpreadArray array_in(int store) const;
  /// Gives the entries of a loop's record from `first` up to the last that `rounds` rounds have made.
  SpreadArray entries_in(int store, Index first, Index rounds) const;

  const PassContext& run_;
  OutputFiles& outputs_;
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

}  // namespace slabflow
