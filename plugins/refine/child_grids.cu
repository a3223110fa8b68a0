#include <cub/device/device_scan.cuh>

#include "plugins/refine/child_grids.hpp"

namespace slabflow {

void check_cuda(int status, const char* action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("the GPU failed to ") + action + ": " +
                           cudaGetErrorString(static_cast<cudaError_t>(status)));
}

void check_last_launch(const char* action) { check_cuda(cudaGetLastError(), action); }

void clear_on_device(void* memory, Index bytes, void* stream) {
  check_cuda(cudaMemsetAsync(memory, 0, bytes, static_cast<cudaStream_t>(stream)), "clear its counters");
}

// Plans are made without a GPU, so this is a bound on what CUB asks for. CUB itself checks that it holds.
Index scan_scratch_bytes(Index count) { return count / 16 + (8 << 10); }

void scan_counts(uint32_t* counts, Index count, void* scratch, void* stream) {
  auto bytes = static_cast<size_t>(scan_scratch_bytes(count));
  check_cuda(cub::DeviceScan::ExclusiveSum(scratch, bytes, counts, counts, static_cast<int>(count),
                                           static_cast<cudaStream_t>(stream)),
             "add up counts");
}

}  // namespace slabflow
