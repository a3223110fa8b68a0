// Rounds of a loop that a GPU runs without the host, as recorded graphs of kernels.
//
// The scalars that change lie on the device, in a table with a word for each node. After a pass, one small kernel
// finishes its reductions and evaluates the scalars that follow. The next values of scalar states go to a second table,
// and the two tables trade places after each round, as the stores of array states do.
#pragma once

#include "core/session/stage_runner.hpp"

namespace slabflow {

/// Lets each array state of a loop and its next value trade places.
void swap_states(const PassContext& run, const Loop& loop);

/// Records and replays the rounds of one loop. It applies only to a single rank on a GPU, so nothing here is
/// collective.
class Replay {
 public:
  /// `body` are the stages of one round, and `deep_sweep` may be null.
  Replay(const PassContext& run, StageRunner& stages, const Loop& loop, std::span<const Stage> body,
         const Stage* deep_sweep);

  /// Runs one round for these occasions, or one deep sweep, or several of either if so many `plain_rounds` allow it.
  /// Gives the number of rounds, which is 0 if they cannot be replayed or the rounds that are left would not repay it.
  /// It leaves the last round as the host would have: with its scalars known, and the states yet to advance.
  Index run(Occasions due, bool goes_deep, Index plain_rounds, Index rounds_left);
  /// Call this before each run of the loop, since recordings hold the values and addresses of what lies outside it.
  void forget() {
    recordings_.clear();
    runs_on_host_.clear();
  }

 private:
  struct Key {
    Occasions due;
    bool goes_deep;
    Index sweeps;
    /// The store of the first array state, which shows which way round the swapped stores are.
    const Store* first_state;
    auto operator<=>(const Key&) const = default;
  };

  std::vector<const Stage*> stages_for(const Key& key) const;
  bool can_replay(const Stage& stage, const Key& key) const;
  /// Gives a function that queues the sweeps of `key` again, or an empty one if they cannot be recorded.
  std::function<void()> record(const Key& key);
  void queue_sweep(const Key& key, Index* table, Index* next_table);
  void queue_scalars(const std::vector<NodeId>& nodes, Index* table, Index* next_table);
  bool uses_tables(const Key& key) const { return has_scalars_ && !key.goes_deep; }
  void upload_scalars();
  void download_scalars(const Key& key);
  void allocate();
  Index* table(Index sweep) const;

  const PassContext& run_;
  StageRunner& stages_;
  const Loop& loop_;
  std::span<const Stage> body_;
  const Stage* deep_sweep_;
  int index_;
  /// Whether the loop has scalars that change from round to round.
  bool has_scalars_;
  /// How often the host has run each kind of sweep, which compiles its kernels and allocates its memory.
  std::map<std::pair<Occasions, bool>, int> runs_on_host_;
  Memory on_device_;
  Memory on_host_;
  std::map<NodeId, Index*> states_;  ///< of the reductions
  std::vector<slabflow_source> headers_;
  /// The lanes' memory when the recordings were made. They are void once it moves.
  const std::byte* arena_ = nullptr;
  std::map<Key, std::function<void()>> recordings_;
};

}  // namespace slabflow
