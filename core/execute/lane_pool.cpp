#include "core/execute/lane_pool.hpp"

namespace slabflow {

void LanePool::begin(BoundPass& pass, int count, Index staging_bytes, bool follows_on) {
  if (!lanes_.empty() && !follows_on) lanes_[0]->queue().finish();
  while (std::ssize(lanes_) < count) lanes_.push_back(std::make_unique<Lane>(rank_.device, rank_.meter, staging_bytes));
  const Index each = pass.pass.arena_bytes;
  if (arena_bytes_ < count * each) {
    lanes_[0]->queue().finish();
    arena_.reset();
    arena_bytes_ = 0;
    arena_ = rank_.device.allocate(count * each);
    arena_bytes_ = count * each;
  }
  for (int i = 0; i < count; ++i) lanes_[i]->begin(pass, arena_.get() + i * each);
}

void LanePool::finish() const {
  for (const std::unique_ptr<Lane>& lane : lanes_) lane->queue().finish();
}

}  // namespace slabflow
