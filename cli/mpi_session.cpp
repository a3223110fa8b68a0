#include "cli/mpi_session.hpp"

#include <mpi.h>

#include <cstdlib>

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
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
}

MpiSession::~MpiSession() { MPI_Finalize(); }

}  // namespace slabflow::cli
