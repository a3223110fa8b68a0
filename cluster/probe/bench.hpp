// Runs the small jobs of a probe.
#pragma once

#include "core/session/run.hpp"

namespace slabflow::cluster {

class Bench {
 public:
  /// Collective. The jobs' files lie in a folder of its own inside `folder`, which it removes again.
  Bench(const Communicator& comm, const Machine& machine, const Formats& formats, Registry registry,
        const std::filesystem::path& folder);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  struct Setup {
    /// Otherwise each rank runs the whole job by itself, at the same time as the others.
    bool together = false;
    bool on_cpu = false;
    bool fuses = true;
    std::optional<Index> device_bytes{};
    std::optional<Index> host_bytes{};
    std::optional<int> threads{};
  };
  struct Outcome {
    std::unique_ptr<CheckedJob> job;
    Plan plan;
    Report report;  ///< with the seconds of the slowest rank
  };
  /// Collective. The job has the params `n`, `ranks` and `folder`. Throws AgreedError.
  Outcome run(const std::string& text, Index n, const Setup& setup) const;
  /// Collective. Drops the jobs' files from the page cache of every node.
  void forget_files() const;
  void remove_files() const;

  const Communicator& comm() const { return comm_; }
  const Machine& machine() const { return machine_; }
  const std::filesystem::path& folder() const { return folder_; }

 private:
  const Communicator& comm_;
  const Machine& machine_;
  const Formats& formats_;
  Registry registry_;
  std::filesystem::path folder_;
};

}  // namespace slabflow::cluster
