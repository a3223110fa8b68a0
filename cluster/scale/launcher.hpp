#pragma once

#include "cluster/slurm/allocation.hpp"

namespace slabflow::cluster {

/// Starts ranks through srun inside an allocation, and otherwise through mpirun.
class Launcher {
 public:
  /// A rank gets no more cores than it would on a full node, where other points of a study have allocations of their
  /// own.
  Launcher(const Allocation& allocation, int most_ranks, int ranks_on_a_full_node = 1);

  /// For every rank of every point, so that more ranks mean more cores.
  int threads() const { return threads_; }
  Finished run(int ranks, const Words& command) const;

 private:
  Words srun_;
  Words wrapper_;
  int nodes_ = 0;  ///< of the allocation, if there is one
  int ranks_per_node_ = 1;
  int tasks_ = 0;
  int threads_ = 1;
};

}  // namespace slabflow::cluster
