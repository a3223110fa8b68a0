#include "cli/mpi_session.hpp"

#include <mpi.h>

#include <cstdlib>
#include <thread>

#include "cli/log.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::cli {

std::optional<int> launcher_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const auto rank = environment(name)) return static_cast<int>(std::strtol(rank->c_str(), nullptr, 10));
  }
  return std::nullopt;
}

MpiSession::MpiSession() {
  if (!launcher_rank() && !environment("SLURM_STEP_ID")) {
    // A process that is alone needs no daemon and no network, and Open MPI then starts ten times as fast.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    // All such processes would share one session folder, and remove it under one another.
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
    // Nor does it need a map of the machine's devices, which takes a quarter of a second where there is a GPU.
    setenv("HWLOC_COMPONENTS", "-pci,-opencl,-gl,-nvml,-cuda,-linuxio", 0);
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  int size = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1 && !launcher_rank() && environment("SLURM_STEP_NUM_TASKS").value_or("1") != "1" &&
      environment("SLURM_PROCID") == "0")
    say("warning: each task of this step runs alone, since srun has not connected them; give it --mpi=pmix\n");
}

MpiSession::~MpiSession() {
  if (!ended_) MPI_Finalize();
}

int MpiSession::end_with(int status) {
  int rank = 0;
  int size = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Finalize();
  ended_ = true;
  if (status == 0 || size == 1 || !environment("SLURM_STEP_ID")) return status;
  // At the first bad status srun kills the ranks that are left, and reports that instead. So one rank has it, and last.
  if (rank > 0) return 0;
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return status;
}

}  // namespace slabflow::cli
