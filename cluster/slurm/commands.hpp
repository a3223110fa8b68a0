// Talks to Slurm through its own commands.
#pragma once

#include "cluster/slurm/script.hpp"

namespace slabflow::cluster {

/// The most tasks that one array may have at this site, or Slurm's default where it cannot be asked.
int array_limit();

/// A folder with a copy of a job file, its scripts and their logs. It is removed unless something was submitted.
class Submission {
 public:
  explicit Submission(const Job& job);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  const std::filesystem::path& folder() const { return folder_; }
  const std::filesystem::path& job_file() const { return job_file_; }
  /// Gives the job's id. It waits for the jobs in `after`, a list of ids with colons between them. Throws UserError
  /// with Slurm's own refusal.
  std::string submit(const Script& script, const std::string& after = {});

 private:
  std::filesystem::path folder_;
  std::filesystem::path job_file_;
  int submitted_ = 0;
};

}  // namespace slabflow::cluster
