#pragma once

#include <optional>

namespace slabflow::cli {

/// This process's rank, if mpirun or srun started it.
std::optional<int> launcher_rank();

/// Initialises MPI for as long as it lives.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();
};

}  // namespace slabflow::cli
