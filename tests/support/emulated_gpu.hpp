#pragma once

#include "core/device/device.hpp"

namespace slabflow::test {

struct LaunchCounts {
  int fused = 0;
  int replayed = 0;  ///< recordings
};

/// A GPU whose run-time kernels are compiled by the host's compiler, and run on the calling thread. It checks the logic
/// of generated code where there is no GPU, and says nothing about races or speed.
std::shared_ptr<Device> emulated_gpu();
/// Of this process so far.
LaunchCounts emulated_launches();

}  // namespace slabflow::test
