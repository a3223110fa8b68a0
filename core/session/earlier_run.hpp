#pragma once

#include "core/checkpoint/record.hpp"
#include "core/session/fingerprints.hpp"

namespace slabflow {

/// What an earlier run of a job has left. Finding it needs no MPI, and changes nothing.
struct EarlierRun {
  /// Throws UserError if a checkpoint is damaged, or is not one of this very job.
  EarlierRun(const Job& job, const Graph& graph, const Identity& identity);

  /// `existing` has a message for each output that exists. This throws the first, unless the earlier run completed the
  /// outputs or was told to replace them.
  void refuse_to_replace(const std::vector<std::string>& existing) const;

  /// Set if the earlier run completed every output.
  std::optional<Stamp> stamp;
  /// With a stamp, this says for each output whether it has its final name already.
  std::vector<bool> published;
  /// Set if the earlier run did not complete, and left a checkpoint that can be continued.
  std::optional<Record> record;
  /// Set in place of `record` if going on from the checkpoint would mix wrong values with right ones. It gives the
  /// reason.
  std::optional<std::string> outdated;
  /// The run that took the checkpoint was told to replace its outputs.
  bool was_forced = false;
  /// Why an output that exists does not count as this job's, if it is known.
  std::optional<std::string> change;
};

/// Where a job keeps its checkpoint: with its first output, or else in the working directory.
std::filesystem::path checkpoint_folder(const Job& job, const Graph& graph);

}  // namespace slabflow
