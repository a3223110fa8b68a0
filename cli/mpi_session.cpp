#include "cli/mpi_session.hpp"

#include <mpi.h>

#include <cstdlib>
#include <thread>

#include "cli/log.hpp"
#include "cluster/slurm/allocation.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::cli {
namespace {

std::optional<int> first_number_among(std::initializer_list<const char*> variables) {
  for (const char* name : variables) {
    if (const auto text = environment(name)) return static_cast<int>(std::strtol(text->c_str(), nullptr, 10));
  }
  return std::nullopt;
}

/// Drivers before R570 show a process only the first of the MIG slices that it is given, so each rank keeps another.
/// This cannot wait for MPI, which may start CUDA. Under mpirun, Slurm's number is 0 on every rank, so it comes last.
void choose_mig_slice() {
  const std::vector<std::string> visible = split(environment("CUDA_VISIBLE_DEVICES").value_or(""), ',');
  const std::optional<int> rank_in_node =
      first_number_among({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"});
  if (rank_in_node && std::ranges::any_of(visible, [](const std::string& name) { return name.starts_with("MIG-"); }))
    setenv("CUDA_VISIBLE_DEVICES", visible[static_cast<size_t>(*rank_in_node) % visible.size()].c_str(), 1);
}

}  // namespace

std::optional<int> launcher_rank() { return first_number_among({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}); }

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
  choose_mig_slice();
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  int size = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1 && !launcher_rank() && environment("SLURM_STEP_NUM_TASKS").value_or("1") != "1" &&
      environment("SLURM_PROCID") == "0")
    say("warning: each task of this step runs alone, since srun has not connected them; give it --mpi={}\n",
        cluster::srun_plugin_for(Communicator::library_version()));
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
