#pragma once

#include "core/data/rank_context.hpp"
#include "core/execute/lane.hpp"
#include "core/machine/thread_pool.hpp"

namespace slabflow {

/// A rank's lanes, with their threads and their memory. They last from pass to pass.
class LanePool {
 public:
  explicit LanePool(RankContext& rank) : rank_(rank) {}

  /// Makes the first `count` lanes ready for a pass. On a GPU the first lane may still be at work on the pass before;
  /// `follows_on` says that nothing but that lane reads what it has made, so that nobody need wait for it.
  void begin(BoundPass& pass, int count, Index staging_bytes, bool follows_on);
  /// Waits for all queued work.
  void finish() const;

  Lane& operator[](int lane) { return *lanes_[lane]; }
  const std::byte* arena() const { return arena_.get(); }
  ThreadPool& threads() { return threads_; }

 private:
  RankContext& rank_;
  Memory arena_;
  Index arena_bytes_ = 0;
  std::vector<std::unique_ptr<Lane>> lanes_;
  ThreadPool threads_;
};

}  // namespace slabflow
