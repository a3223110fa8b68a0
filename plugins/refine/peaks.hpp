#pragma once

#include "plugins/refine/peak_test.hpp"
#include "slabflow/private/points.hpp"

namespace slabflow {

/// Finds the stretches of rows that pass the threshold, and tests elements only there.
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
  /// `indices` is that column in host memory. A block that is unbroken in the array's C order needs none.
  static void emit_runs(const Call& call, const int64_t* indices, Index rows);
  static bool is_unbroken(const Block& block);

  int axes_;
  double threshold_;
  Point radius_{};
};

}  // namespace slabflow
