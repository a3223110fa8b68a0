// Batch scripts. Nothing that a user gives is shell in them but `setup`.
#pragma once

#include "cluster/slurm/allocation.hpp"

namespace slabflow::cluster {

struct Batch {
  const Allocation& allocation;
  std::string name;
  /// The program, its command, the job file, and their options.
  Words command;
  /// From the working directory; it holds no character that Slurm would replace.
  std::filesystem::path log_folder;
};

struct ArrayPart {
  std::string param;
  Words values;
  int throttle = 0;
};

struct Script {
  std::string text;
  /// Its directives as words for sbatch's command line, where they also override SBATCH_PARTITION and its kin.
  Words options;
};

/// Runs a job, or a task for each value, and requeues itself when it was stopped early.
Script run_script(const Batch& batch, bool force, const ArrayPart* array = nullptr);
/// Runs a command that starts its own steps.
Script study_script(const Batch& batch);

/// Only letters, digits, `_` and `-`.
std::string plain_name(const std::filesystem::path& job_file);

}  // namespace slabflow::cluster
