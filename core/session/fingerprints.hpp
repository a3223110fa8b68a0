// Finds the identity of a job and of the files that it reads.
#pragma once

#include "core/checkpoint/identity.hpp"
#include "core/graph/graph.hpp"
#include "core/job/job.hpp"

namespace slabflow {

/// The files that a job reads, and what they were like when it was checked.
class WatchedFiles {
 public:
  WatchedFiles() = default;
  WatchedFiles(const Graph& graph, const Registry& registry);

  std::map<std::string, uint64_t> fingerprints() const;
  std::vector<std::filesystem::path> paths() const;
  /// Throws if one has been rewritten, replaced or removed, unless it is one that may grow.
  void check() const;

 private:
  struct Watched {
    std::string owner;
    std::filesystem::path path;
    uint64_t fingerprint;
    bool may_grow;
  };

  std::vector<Watched> files_;
};

uint64_t fingerprint_of(const Job& job);

}  // namespace slabflow
