#include <bit>

#include "plugins/reduce/histogram.hpp"
#include "plugins/reduce/sweep.hpp"

namespace slabflow {

void Counting::run_cuda(const Call& call) const {
  constexpr Index most_shared_counts = 12 << 10;
  constexpr Index usual_shared_counts = 8 << 10;
  const SlicedBlock sliced = axes_.slice(call);
  if (finds_range(call->round)) {
    const SweepLaunch launch(call, sliced, 128);
    return call.launch(
        launch.kernel("counts.cuh", "finite_range", "", joined("find_finite_range<", launch.reader(), ">(sweep);")),
        launch.sweep());
  }
  const Index copies =
      bins_ > most_shared_counts
          ? 0
          : static_cast<Index>(std::bit_floor<size_t>(std::clamp<Index>(usual_shared_counts / bins_, 1, 32)));
  const SweepLaunch launch(call, sliced, getenv("K_TERMS") ? atoi(getenv("K_TERMS")) : 512);
  CudaKernel kernel = launch.kernel("counts.cuh", "histogram", ", const __grid_constant__ Binning binning",
                                    joined("count_values<", launch.reader(), ", ", copies, ">(sweep, binning);"));
  kernel.shared_bytes = copies * bins_ * Index{sizeof(uint32_t)};
  const Binning bins = binning(call->carry);
  call.launch(kernel, launch.sweep(), &bins);
}

}  // namespace slabflow
