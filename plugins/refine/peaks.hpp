#pragma once

#include "plugins/refine/peak_test.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

/// find_peaks. It finds the stretches of rows that pass the threshold, and tests elements only there.
class FindPeaks {
 public:
  static Schema schema();
  FindPeaks(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
#ifdef SLABFLOW_WITH_CUDA
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
#endif
  void finish(const Outcome& outcome) const;

 private:
  /// Tells the runtime where the block's rows belong in the table. `indices` is the column .index in host memory, which
  /// a block that is unbroken in the array's C order does not need.
  static void emit_runs(const Call& call, const int64_t* indices, Index rows);
  static bool is_unbroken(const Block& block);

  int axes_;
  double threshold_;
  Point radius_{};
};

}  // namespace slabflow
