// The host's side of ranks.cuh, and the same method on the CPU.
#pragma once

#include "plugins/filter/buffers.hpp"
#include "plugins/filter/ranks.cuh"

namespace slabflow {

class RankMedian {
 public:
  RankMedian(const Array& input, const Reach& window);

  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  /// Both blocks hold keys.
  void run_cpu(const Block& output, const Block& input, Workspace workspace) const;
  void run_cuda(const Call& call) const;

 private:
  Index scratch_bytes() const;
  Index tile_count(const Index* shape) const;
  Index blocks_with_global_scratch(const Index* shape) const;

  DType dtype_;
  Reach window_;
  RankTiles tiles_{};
};

}  // namespace slabflow
