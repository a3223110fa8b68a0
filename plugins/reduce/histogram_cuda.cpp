#include <bit>

#include "plugins/reduce/histogram.hpp"
#include "plugins/reduce/sweep.hpp"

namespace slabflow {

void Counting::run_cuda(const Call& call) const {
  constexpr Index most_shared_counts = 16 << 10;
  constexpr Index usual_shared_counts = 8 << 10;
  constexpr Index largest_cluster = 4;
  const SlicedBlock sliced = axes_.slice(call);
  if (finds_range(call->round)) {
    const SweepLaunch launch(call, sliced, 128);
    return call.launch(
        launch.kernel("counts.cuh", "finite_range", "", joined("find_finite_range<", launch.reader(), ">(sweep);")),
        launch.sweep());
  }
  const Binning bins = binning(call->carry);
  const auto blocks = static_cast<Index>(std::bit_ceil<size_t>(ceil_div(bins.bins, most_shared_counts)));
  const auto copies =
      static_cast<Index>(std::bit_floor<size_t>(std::clamp<Index>(usual_shared_counts / bins.bins, 1, 32)));
  const bool clusters = blocks > 1 && blocks <= largest_cluster;
  const std::string counter = blocks == 1 ? joined("SharedCounter<", copies, ">")
                                          : (clusters ? joined("ClusterCounter<", blocks, ">") : "GlobalCounter");
  // Each thread block adds all its bins to the state, which pays only if it counts far more elements than there are
  // bins.
  const SweepLaunch launch(call, sliced, std::max<Index>(256, std::min<Index>(bins.bins, most_shared_counts) / 8));
  CudaKernel kernel = launch.kernel("counts.cuh", "histogram", ", const __grid_constant__ Binning binning",
                                    joined("count_values<", launch.reader(), ", ", counter, ">(sweep, binning);"));
  if (blocks == 1 || clusters) kernel.shared_bytes = copies * ceil_div(bins.bins, blocks) * Index{sizeof(uint32_t)};
  if (clusters) {
    kernel.program.insert(kernel.program.find("__launch_bounds__"), joined("SLABFLOW_CLUSTER(", blocks, ") "));
    kernel.grid[0] = round_up(kernel.grid[0], blocks);
  }
  call.launch(kernel, launch.sweep(), &bins);
}

}  // namespace slabflow
