#include "plugins/reduce/extremes.cuh"
#include "plugins/reduce/extremes.hpp"
#include "plugins/reduce/sweep.hpp"

namespace slabflow {
namespace {

std::string template_arguments(const SweepLaunch& launch, End end, bool skip_nan) {
  return joined("<", launch.reader(), end == End::least ? ", End::least, " : ", End::greatest, ", skip_nan, ">");
}

}  // namespace

void Extreme::run_cuda(const Call& call) const {
  constexpr Index most_per_thread = 128;
  const SlicedBlock sliced = axes_.slice(call);
  if (axes_.folds()) return folding().run_cuda(call, sliced);
  const SweepLaunch launch(call, sliced, most_per_thread);
  call.launch(launch.kernel("extremes.cuh", "extreme", "",
                            joined("find_extreme", template_arguments(launch, end_, skip_nan_), "(sweep);")),
              launch.sweep());
}

void Place::run_cuda(const Call& call) const {
  if (lines_) return folding().run_cuda(call, lines_->slice(call));
  const SlicedBlock sliced = slice(call);
  // A thread may take any number of elements, so the launch has only a few thread blocks for each multiprocessor.
  const SweepLaunch launch(call, sliced, highest<int32_t>);
  if (launch.blocks() > most_claimants) throw std::logic_error("this GPU has more multiprocessors than were foreseen");
  const auto count = static_cast<int>(launch.blocks());
  call.launch(
      launch.kernel("extremes.cuh", "claimants", ", Operand indices, Claimant* found",
                    joined("find_claimants", template_arguments(launch, end_, skip_nan_), "(sweep, indices, found);")),
      launch.sweep(), &sliced.within.operands()[1], &call->workspace);
  CudaKernel last = launch.kernel("extremes.cuh", "claimant", ", const Claimant* found, int count",
                                  "merge_claimants(found, count, reinterpret_cast<Claimant*>(sweep.state));");
  last.grid[0] = 1;
  call.launch(last, launch.sweep(), &call->workspace, &count);
}

}  // namespace slabflow
