#pragma once

#include "core/execute/bound_pass.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {

/// Takes blocks through a pass: read, upload, kernels, download, write. Lanes run side by side, each on its own
/// thread and queue, which is how those stages come to overlap.
class Lane {
 public:
  Lane(Device& device, Meter& meter, Index staging_bytes)
      : device_(device), mover_(device, meter, staging_bytes, false) {}

  Queue& queue() { return mover_.queue(); }

  /// `arena` has the pass's arena_bytes.
  void begin(BoundPass& pass, std::byte* arena);
  /// On a GPU the block's work may still be queued when this returns. False if it had none left.
  bool run(const Box& block);
  /// The state of a reduction over this lane's blocks.
  std::vector<Index> state_of(size_t root);

 private:
  void load(size_t index, const TaskRegion& region);
  void load_piece(size_t index, const View& to);
  void run_layer(const Box& block, Index layer);
  void run_tile(const Box& tile, Index layer, const std::vector<TaskRegion>& regions);
  void look_for_nan(size_t index, const TaskRegion& region);
  void finish_tile(size_t index, const Box& tile);
  void deliver(size_t index, const Box& block);

  Device& device_;
  Mover mover_;
  BoundPass* bound_ = nullptr;
  std::byte* arena_ = nullptr;
  std::vector<View> views_;    ///< of each task, over what it holds
  std::vector<View> targets_;  ///< of each root, over the block
};

}  // namespace slabflow
