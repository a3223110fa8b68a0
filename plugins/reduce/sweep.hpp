#pragma once

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/sweep.cuh"
#include "slabflow/private/text.hpp"

namespace slabflow {

extern const slabflow_source reduce_headers[];

Lattice lattice_of(const RowWalk& walk);

/// The launch of a kernel that reads every element of a block once.
class SweepLaunch {
 public:
  /// A thread takes up to `most_per_thread` elements, and fewer where that would leave multiprocessors idle.
  SweepLaunch(const Call& call, const SlicedBlock& sliced, Index most_per_thread);

  /// The Reader class of an input.
  const std::string& reader(int input = 0) const { return readers_[input]; }
  Index blocks() const { return blocks_; }
  const Sweep* sweep() const { return &sweep_; }

  /// A kernel whose first parameter is `sweep`, for at least `resident` thread blocks on each multiprocessor.
  CudaKernel kernel(const std::string& header, const char* entry, const std::string& more_parameters,
                    const std::string& body, int resident = 4) const;

 private:
  Sweep sweep_{};
  std::vector<std::string> readers_;
  Index blocks_ = 0;
};

}  // namespace slabflow
