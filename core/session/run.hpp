// Runs a checked job, and publishes its outputs.
#pragma once

#include "core/machine/machine.hpp"
#include "core/session/caller_arrays.hpp"
#include "core/session/checked_job.hpp"
#include "core/session/executor.hpp"
#include "core/session/report.hpp"

namespace slabflow {

struct RunOptions {
  /// The folder for scratch files. If it is empty, that of the first output is used, or else the working directory.
  std::filesystem::path scratch{};
  bool force = false;
  Observer observer{};
  bool resume = false;
  CheckpointOptions checkpoints{};
  /// The caller's arrays that the job reads, and those that it writes its results to.
  CallerArrays inputs{};
  CallerArrays outputs{};
  /// On a GPU, the arrays that the job keeps are to stay there.
  bool keeps_on_device = false;
};

/// Collective. Throws Stopped, or AgreedError, which is a mistake only if the job, an input or a checkpoint is at
/// fault.
Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options);

/// Collective. These are the two halves of run_job(), for a caller that runs one plan many times.
Plan plan_run(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options);
Report run_job(const CheckedJob& job, Plan plan, const Communicator& comm, const Machine& machine,
               const RunOptions& options);

}  // namespace slabflow
