#include "plugins/reduce/sums.cuh"
#include "plugins/reduce/sums.hpp"
#include "plugins/reduce/sweep.hpp"

namespace slabflow {

void Sums::run_cuda(const Call& call) const {
  const SlicedBlock sliced = axes_.slice(call);
  if (axes_.folds()) return folding().run_cuda(call, sliced);
  const SweepLaunch launch(call, sliced, most_terms_per_thread);
  const std::string body = statistic_ == Statistic::dot
                               ? joined("add_products<", launch.reader(0), ", ", launch.reader(1), ">(sweep);")
                               : joined("add_powers<", launch.reader(), ", ", terms_.has_value(), ", ",
                                        squares_.has_value(), ", ", skip_nan_, ">(sweep);");
  call.launch(launch.kernel("sums.cuh", "exact_sums", "", body, bytes_of(call.input().dtype) == 8 ? 2 : 3),
              launch.sweep());
}

}  // namespace slabflow
