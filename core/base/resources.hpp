// What a job may use of the machine, as the planner and the runtime both see it.
#pragma once

#include <cmath>
#include "slabflow/dtype.hpp"

namespace slabflow {

/// The same on every rank.
struct Resources {
  int ranks = 1;
  int threads = 1;
  bool on_gpu = false;
  Index host_bytes = 0;
  Index device_bytes = 0;
  /// MPI can send from the GPU's memory.
  bool device_messages = false;
  /// All the memory that a rank could have, which bounds what it holds beside its buffers.
  Index rank_bytes = Index{1} << 40;
  /// What all ranks together can write to scratch and outputs. A plan that could do without scratch keeps within it.
  double free_disk_bytes = HUGE_VAL;
  /// Without it, each window has a kernel, each round a sweep, and what is wrapped a pass. Tests compare the two.
  bool fuses = true;
  /// So many consecutive ranks share each node; 1 if they are not placed so evenly.
  int ranks_per_node = 1;
};

/// Where a kept array lies. `backend` is the memory that kernels use; `host` is thus used only beside a GPU.
enum class Place { backend, host, scratch };

/// Staging buffers of one lane, and those of the queues that feed chunked or collective writes.
inline constexpr int staging_slots = 2;
inline constexpr int write_slots = 3;

}  // namespace slabflow
