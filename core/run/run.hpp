// Runs a checked job, and publishes its outputs.
#pragma once

#include "core/run/caller_arrays.hpp"
#include "core/run/checked_job.hpp"
#include "core/run/executor.hpp"
#include "core/run/machine.hpp"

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
};

/// The same on every rank.
struct Report {
  Scalars scalars;
  std::map<std::string, uint64_t> checksums;
  Index rounds = 0;  ///< of all loops together
  /// The outputs were complete already, so nothing has run.
  bool was_complete = false;
  /// Lines for the summary, each beginning with its step.
  std::vector<std::string> notes;
  /// For each phase, the longest time of any rank and the bytes of all.
  std::array<Meter::Reading, phase_names.size()> phases{};
  double seconds = 0;
  /// Of the rank that had most.
  Index peak_host_bytes = 0;
  Index peak_device_bytes = 0;
  Index peak_resident_bytes = 0;
};

/// Collective. Throws Stopped, or AgreedError, which is a mistake only if the job, an input or a checkpoint is at
/// fault.
Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options);

}  // namespace slabflow
