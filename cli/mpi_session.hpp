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

  /// Ends MPI, and gives what this process should exit with for its launcher to report `status`.
  int end_with(int status);

 private:
  bool ended_ = false;
};

}  // namespace slabflow::cli
