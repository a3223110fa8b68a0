#pragma once

#include "plugins/reduce/partial.cuh"
#include "slabflow/plugin.hpp"

namespace slabflow {

/// The first step of a reduction along a long first axis: it folds each group of frames into one. The frames may come
/// in layers, so a stack is read in the order of its file, and each chunk once. The second step reduces the groups. The
/// shape alone fixes them, so the bits depend on no split.
class PartialReduction {
 public:
  static Schema schema();
  PartialReduction(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

  /// Adds both steps to an expanding reduction, which has `axes` and `keepdims`, and gives the array of the second.
  /// Sums are made in float64, and converted to int64 between the steps if `whole`.
  static int add_steps(Signature& signature, int array, Partial kind, Index group, bool skip_nan, bool whole = false);

 private:
  /// Calls body(walk, frames) for each group of the block, with a walk over its result and its first frame here.
  template <class Body>
  void for_each_group(const Call& call, Body&& body) const;

  Partial kind_;
  Index group_;
  bool skip_nan_;
};

}  // namespace slabflow
