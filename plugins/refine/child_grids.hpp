// What the operations with dynamic parallelism share.
#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

inline constexpr int grid_threads = 256;

/// Through this, the thread blocks of a grid gather work for the one child grid that follows it. So a stream has one
/// launch pending at any time, whatever the data, and the device's pool of launches never fills.
struct alignas(8) Gathering {
  uint32_t items;
  uint32_t finished_blocks;
};

/// These throw with CUDA's own words.
void check_cuda(int status, const char* action);
void check_last_launch(const char* action);
void clear_on_device(void* memory, Index bytes, void* stream);

Index scan_scratch_bytes(Index count);
/// Turns counts into the sums of those before each, in place.
void scan_counts(uint32_t* counts, Index count, void* scratch, void* stream);

#ifdef __CUDACC__

SLABFLOW_INLINE unsigned blocks_for(int64_t threads) {
  return static_cast<unsigned>((threads + grid_threads - 1) / grid_threads);
}

/// A thread block's share of the items.
struct Gathered {
  uint32_t first;
  uint32_t total;  ///< of the whole grid if this block was the last to report, else 0
};

/// One thread of each block calls it, once. A child grid in the tail stream starts when all items have been written.
__device__ __forceinline__ Gathered report_items(Gathering& gathering, uint32_t items) {
  const auto before = bits_as<Gathering>(
      atomicAdd(reinterpret_cast<unsigned long long*>(&gathering), bits_as<unsigned long long>(Gathering{items, 1})));
  return {before.items, before.finished_blocks + 1 == gridDim.x ? before.items + items : 0};
}

/// Keeps the status of a launch from the device, for the host to find.
__device__ __forceinline__ void check_child_launch(uint32_t* status) {
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) *status = error;
}

#endif

}  // namespace slabflow
