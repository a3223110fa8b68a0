#pragma once

#include "cluster/process.hpp"
#include "core/job/job.hpp"
#include "core/machine/machine.hpp"

namespace slabflow::cluster {

/// Gives the number of GPUs that the job asks for on each node. Throws UserError.
int gpus_asked_by(const Job& job);

/// srun's `--mpi` for the MPI library that describes itself so.
std::string srun_plugin_for(std::string_view library_version);

/// A job's `slurm` section.
struct Allocation {
  /// Throws UserError.
  explicit Allocation(const Job& job);

  int ranks() const { return nodes * ranks_per_node; }
  /// What each rank would get. Where the allocation leaves memory open, it is taken to be ample.
  Resources resources(const MachineOptions& options) const;
  /// srun and the options that every step needs. Its `wrapper` comes after any further ones.
  Words srun() const;

  int nodes = 1;
  int gpus_per_node = 0;
  std::string gpu_type;  ///< empty for any
  int ranks_per_node = 1;
  int cpus_per_rank = 0;  ///< 0 leaves it to the site
  std::string time;
  Index seconds = 0;  ///< of that time; 0 for no limit
  Location time_where;
  Index node_bytes = 0;  ///< 0 leaves it to the site
  Location memory_where;
  /// Seconds before the time limit at which the run is told to stop.
  int stop_before = 0;
  int requeues = 10;
  std::string mpi;
  /// For sbatch: the partition, the account, the memory, and the job's own options.
  std::vector<Words> options;
  Words setup;
  Words srun_options;
  /// A command, such as a profiler, that starts each rank.
  Words wrapper;
};

}  // namespace slabflow::cluster
