#include "cluster/scale/launcher.hpp"

#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

int number_in(const char* variable) {
  return static_cast<int>(std::strtol(environment(variable).value_or("0").c_str(), nullptr, 10));
}

}  // namespace

Launcher::Launcher(const Allocation& allocation, int most_ranks, int ranks_on_a_full_node)
    : nodes_(environment("SLURM_JOB_ID") ? std::max(number_in("SLURM_JOB_NUM_NODES"), 1) : 0) {
  if (nodes_ == 0) {
    threads_ = estimate_resources(most_ranks, {}).threads;
    return;
  }
  tasks_ = std::max(number_in("SLURM_NTASKS"), nodes_ * number_in("SLURM_NTASKS_PER_NODE"));
  ranks_per_node_ = static_cast<int>(ceil_div(std::max(tasks_, most_ranks), nodes_));
  wrapper_ = allocation.wrapper;
  // The first number is that of the first nodes.
  const int cpus = std::max(number_in("SLURM_JOB_CPUS_PER_NODE"), 1);
  tasks_ = cpus * nodes_;
  threads_ = std::max(cpus / std::max(ranks_per_node_, ranks_on_a_full_node), 1);
  if (const int asked = number_in("SLURM_CPUS_PER_TASK"); asked > 0) threads_ = std::min(threads_, asked);
  Allocation own = allocation;
  own.cpus_per_rank = threads_;
  srun_ = own.srun();
  // srun would weigh these against the numbers that it is given.
  for (const char* name : {"SLURM_NTASKS_PER_NODE", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE"})
    unsetenv(name);
}

Finished Launcher::run(int ranks, const Words& command) const {
  Words words{"mpirun", "-n", std::to_string(ranks)};
  if (nodes_ > 0) {
    words = srun_;
    words.insert(words.end(),
                 {fmt::format("--ntasks={}", ranks), fmt::format("--nodes={}", ceil_div(ranks, ranks_per_node_))});
    if (ranks > tasks_) words.emplace_back("--overcommit");
    words.insert(words.end(), wrapper_.begin(), wrapper_.end());
  }
  words.insert(words.end(), command.begin(), command.end());
  // Open MPI would refuse more ranks than cores, and bind one or two ranks to a core each but more to a socket.
  return run_program(words,
                     {"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
                      "OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none"});
}

}  // namespace slabflow::cluster
