#pragma once

#include "core/checkpoint/record.hpp"
#include "core/session/fingerprints.hpp"

namespace slabflow {

/// What an earlier run of a job has left. Finding it needs no MPI, and changes nothing.
struct EarlierRun {
  /// Throws UserError if a checkpoint is damaged, or is not one of this very job.
  EarlierRun(const Job& job, const Graph& graph, const Identity& identity);

  /// Throws the first of these messages about outputs that exist, unless they are its own, or it was told to replace
  /// them.
  void refuse_to_replace(const std::vector<std::string>& existing) const;

  /// If it completed every output. Some may still lack their names.
  std::optional<Stamp> stamp;
  std::vector<bool> published;
  /// Otherwise, if it has a checkpoint.
  std::optional<Record> record;
  /// Or why its checkpoint is of no use: going on from it would mix wrong values with right ones.
  std::optional<std::string> outdated;
  /// The run that took the checkpoint was told to replace its outputs.
  bool was_forced = false;
  /// Why an output that exists does not count as this job's, if it is known.
  std::optional<std::string> change;
};

/// Where a job keeps its checkpoint: with its first output, or else in the working directory.
std::filesystem::path checkpoint_folder(const Job& job, const Graph& graph);

}  // namespace slabflow
