#include "core/device/device.hpp"

#include <sys/mman.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

#ifdef SLABFLOW_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace slabflow {

Memory Device::Usage::own(void* data, Index bytes, std::function<void(std::byte*)> release) {
  const Index total = now += bytes;
  for (Index seen = peak; seen < total && !peak.compare_exchange_weak(seen, total);) {
  }
  return {static_cast<std::byte*>(data), [this, bytes, release = std::move(release)](std::byte* memory) {
            release(memory);
            now -= bytes;
          }};
}

Memory Device::allocate_host(Index bytes) {
  // Mapped, not taken from the heap, so that it returns to the system when it is freed.
  const auto length = static_cast<size_t>(std::max<Index>(bytes, 1));
  void* data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) fail("cannot allocate {} of host memory; try a smaller --memory", describe_bytes(bytes));
  madvise(data, length, MADV_HUGEPAGE);
  return host_.own(data, bytes, [length](std::byte* memory) { munmap(memory, length); });
}

#ifdef SLABFLOW_WITH_CUDA
TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }
#else
TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;
#endif

}  // namespace slabflow
