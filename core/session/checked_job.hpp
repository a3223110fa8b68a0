#pragma once

#include "core/comm/sink.hpp"
#include "core/job/job.hpp"
#include "core/plan/plan.hpp"
#include "core/session/fingerprints.hpp"

namespace slabflow {

/// A job with its plugins loaded and its inputs open.
class CheckedJob {
 public:
  /// It needs no MPI. Only the first member of the team watches the files, and so has an identity. Throws UserError.
  CheckedJob(Job job, Registry registry, const Formats& formats, const Team& team = {});

  const Job& job() const { return job_; }
  const Graph& graph() const { return graph_; }
  const Formats& formats() const { return formats_; }
  const WatchedFiles& files() const { return files_; }
  /// The identity's back end is left empty, since none has been chosen yet.
  Identity identity() const { return {fingerprint_of(job_), files_.fingerprints(), {}}; }
  /// Throws UserError.
  Plan plan(const Resources& resources, std::vector<NodeId> pinned = {}) const;
  /// A warning for each step that the plan leaves out.
  std::vector<std::string> unused_steps(const Plan& plan) const;
  /// Refuses outputs that are inputs, one another, or beyond reach. Gives a message for each that exists already.
  std::vector<std::string> existing_outputs() const;

 private:
  /// Opens each array once, so that inputs which name the same one share its decoded chunks.
  class OpenSources : public SourceOpener {
   public:
    explicit OpenSources(const SourceOpener& opener) : opener_(opener) {}
    FormatSchema input_options() const override { return opener_.input_options(); }
    std::shared_ptr<Source> open(const InputAddress& address, const Team& team) const override;

   private:
    const SourceOpener& opener_;
    mutable std::vector<std::pair<InputAddress, std::shared_ptr<Source>>> open_;
  };

  Job job_;
  const Formats& formats_;
  Registry registry_;
  OpenSources sources_;
  Graph graph_;
  WatchedFiles files_;
};

}  // namespace slabflow
