#include "core/device/cpu.hpp"

#include "core/base/error.hpp"
#include "core/base/nan.hpp"

namespace slabflow {

void CpuQueue::mark_nan(const View& view, Index* least, Index mark) {
  const std::atomic_ref shared(*least);
  if (mark >= shared || !holds_nan(view)) return;
  for (Index known = shared; mark < known && !shared.compare_exchange_weak(known, mark);) {
  }
}

void CpuQueue::launch(const slabflow_launch& launch) {
  fail("the CUDA kernel {} was launched on the CPU back end", launch.entry);
}

}  // namespace slabflow
