#include "plugins/reduce/percentile.hpp"
#include "plugins/reduce/sweep.hpp"

namespace slabflow {

void Percentile::run_cuda(const Call& call) const {
  constexpr Index most_per_thread = 512;
  const SlicedBlock sliced = axes_.slice(call);
  if (axes_.folds()) return folding_.run_cuda(call, sliced);
  const SweepLaunch launch(call, sliced, most_per_thread);
  CudaKernel kernel =
      launch.kernel("counts.cuh", "digits_of_keys", ", DigitRound round, int words, const RankSearch* searches",
                    joined("count_digits<", launch.reader(), ">(sweep, round, words, searches);"));
  const DigitRound round = digit_round(call->round);
  const int words = slice_words();
  kernel.shared_bytes = words * Index{sizeof(uint32_t)};
  call.upload(call->workspace, call->carry, axes_.slices() * Index{sizeof(RankSearch)});
  call.launch(kernel, launch.sweep(), &round, &words, &call->workspace);
}

}  // namespace slabflow
