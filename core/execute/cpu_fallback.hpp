#pragma once

#include "core/data/mover.hpp"

namespace slabflow {

/// Copies on the host of what one kernel call touches, for an operation that has no CUDA kernel in a job on a GPU.
/// The planner has set their memory aside.
class CpuFallback {
 public:
  CpuFallback(Device& device, Mover& mover) : device_(device), mover_(mover) {}

  std::byte* allocate(Index bytes) { return memory_.emplace_back(device_.allocate_host(bytes)).get(); }
  /// For the same box, with no values yet.
  View room_for(const View& view);
  View bring(const View& on_device);
  void send_back(const View& on_host, const View& on_device);

 private:
  Device& device_;
  Mover& mover_;
  std::vector<Memory> memory_;
};

}  // namespace slabflow
