#include "plugins/reduce/folding.hpp"
#include "plugins/reduce/folds.cuh"
#include "plugins/reduce/sweep.hpp"
#include "slabflow/private/bits.hpp"

namespace slabflow {

const char* Folding::folder_of(Fold fold) {
  constexpr std::array folders{"RealSumFold", "WholeSumFold", "RealSumFold",    "SpreadFold", "SpreadFold", "NormFold",
                               "ExtremeFold", "ExtremeFold",  "PercentileFold", "PlaceFold",  "PlaceFold"};
  return folders.at(static_cast<size_t>(fold));
}

void Folding::run_cuda(const Call& call, const SlicedBlock& sliced) const {
  const DType dtype = call.input().dtype;
  const FoldLaunch launch{lattice_of(sliced.across), lattice_of(sliced.within), options,
                          call.input().data,         call.output().data,        static_cast<int32_t*>(call->workspace)};
  const Index lanes = along_rows && launch.within.count >= 32 ? 32 : 1;
  const std::string body = joined("fold_slices<", folder_of(options.fold), ", ", stored_type_of(dtype), ", ",
                                  call.output().dtype, ", ", lanes, ", ", launch.within.axes == 1, ">(launch);");
  const CudaKernel kernel{reduce_headers,
                          kernel_source("plugins/reduce/folds.cuh", joined(sweep_threads), "fold",
                                        "const __grid_constant__ FoldLaunch launch", body),
                          "fold",
                          {ceil_div(sliced.slice_count() * lanes, sweep_threads), 1, 1},
                          {sweep_threads, 1, 1}};
  const bool may_fail = (options.fold == Fold::whole_sum && bytes_of(dtype) == 8) ||
                        (options.fold >= Fold::place_of_least && options.skip_nan);
  int32_t failed = 0;
  if (may_fail) call.upload(launch.failed, &failed, sizeof(failed));
  call.launch(kernel, &launch);
  if (may_fail) call.download(&failed, launch.failed, sizeof(failed));
  if (failed != 0) throw std::runtime_error(failure_of(options.fold));
}

}  // namespace slabflow
