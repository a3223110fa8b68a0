// Runs a job from its text to its outputs.
#pragma once

#include "core/run/caller_arrays.hpp"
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

/// A job with its plugins loaded and its inputs open.
class CheckedJob {
 public:
  /// It needs no MPI. Throws UserError.
  CheckedJob(Job job, const std::filesystem::path& built_in_plugins, const Formats& formats);

  const Job& job() const { return job_; }
  const Graph& graph() const { return graph_; }
  const Formats& formats() const { return formats_; }
  const WatchedFiles& files() const { return files_; }
  /// With no back end.
  Identity identity() const { return {fingerprint_of(job_), files_.fingerprints(), {}}; }
  Graph rebuild(const Discoveries& discoveries) const;
  /// Throws UserError.
  Plan plan(const Resources& resources) const;

 private:
  /// Opens each array once, so that every graph sees the same file.
  class OpenSources : public SourceOpener {
   public:
    explicit OpenSources(const SourceOpener& opener) : opener_(opener) {}
    std::shared_ptr<Source> open(const InputAddress& address) const override;

   private:
    const SourceOpener& opener_;
    mutable std::map<InputAddress, std::shared_ptr<Source>> open_;
  };

  Job job_;
  const Formats& formats_;
  Registry registry_;
  OpenSources sources_;
  Graph graph_;
  WatchedFiles files_;
};

/// Collective: one rank reads the file for all. Throws AgreedError.
std::string read_job_text(const Communicator& comm, const std::filesystem::path& path);

/// Collective. Throws Stopped, or AgreedError, which is a mistake only if the job, an input or a checkpoint is at
/// fault.
Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options);

}  // namespace slabflow
