#include "core/device/cpu.hpp"

#include "core/base/error.hpp"

namespace slabflow {

void CpuQueue::launch(const slabflow_launch& launch) {
  fail("the CUDA kernel {} was launched on the CPU back end", launch.entry);
}

}  // namespace slabflow
