// Decides what of a submission is still to run, and whether it can.
#pragma once

#include "cluster/slurm/allocation.hpp"
#include "core/session/checked_job.hpp"

namespace slabflow::cluster {

struct TaskChecker {
  std::filesystem::path built_in_plugins;
  const Formats& formats;
  MachineOptions wishes;
  bool force = false;
  std::function<void(const std::vector<Remark>&)> on_remarks;
  /// For read_machine().
  std::string machine{};

  /// False if the job's outputs are complete already. Throws UserError for whatever would end a run at its start.
  bool is_to_run(Job job) const;
};

struct ArrayTasks {
  std::string param;
  bool are_files = true;
  /// Of the param's values: those to run, and the number whose outputs are complete.
  Words values;
  Index complete = 0;
  /// A line for each value that is left out for another reason.
  Words warnings;
  Index bad = 0;
};

/// `array` is PARAM=PATTERN or PARAM=VALUE,VALUE. Throws UserError if the outputs of two tasks would collide.
ArrayTasks find_tasks(const std::string& text, const std::string& job_file, const Words& settings,
                      const std::string& array, const TaskChecker& checker);

}  // namespace slabflow::cluster
