// Runs a checked job, and publishes its outputs.
#pragma once

#include "core/machine/machine.hpp"
#include "core/session/caller_arrays.hpp"
#include "core/session/checked_job.hpp"
#include "core/session/executor.hpp"
#include "core/session/report.hpp"

namespace slabflow {

struct RunOptions {
  /// If empty: the folder of the first output, or else the working directory.
  std::filesystem::path scratch{};
  bool force = false;
  Observer observer{};
  bool resume = false;
  CheckpointOptions checkpoints{};
  /// Those that the job reads as distributed sources, and those that it delivers.
  CallerArrays inputs{};
  CallerArrays outputs{};
  /// On a GPU, the arrays that the job keeps are to stay there.
  bool keeps_on_device = false;
};

/// Collective. Throws Stopped, or AgreedError, which is a mistake only if the job, an input or a checkpoint is at
/// fault.
Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options);

/// Collective. These are its two halves, for a caller that runs one plan many times.
Plan plan_run(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options);
Report run_job(const CheckedJob& job, Plan plan, const Communicator& comm, const Machine& machine,
               const RunOptions& options);

}  // namespace slabflow
