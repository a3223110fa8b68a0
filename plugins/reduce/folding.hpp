#pragma once

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/folds.hpp"

namespace slabflow {

/// Folds each slice of a block into its element of the output.
struct Folding {
  static constexpr Index workspace_bytes = sizeof(int32_t);
  static constexpr const char* overflow_message =
      "the sum does not fit int64; give the step 'dtype: float64' to get a rounded sum";
  static const char* failure_of(Fold fold) {
    return fold == Fold::whole_sum
               ? overflow_message
               : "every element of a line along the axis is NaN, and 'skip_nan' leaves none to choose from";
  }
  /// Gives the name of the class in folds.hpp that computes this fold.
  static const char* folder_of(Fold fold);

  FoldOptions options;
  /// The elements of a slice are neighbours, so that a GPU gives a long slice to a warp rather than to a thread.
  bool along_rows = false;

  /// A percentile needs a workspace of 8 bytes for each element of a slice.
  void run_cpu(const Call& call, const SlicedBlock& sliced) const;
  void run_cuda(const Call& call, const SlicedBlock& sliced) const;
};

}  // namespace slabflow
