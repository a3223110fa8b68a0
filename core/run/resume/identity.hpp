// What makes two runs the same, so that one may continue the other.
#pragma once

#include "core/graph/graph.hpp"

namespace slabflow {

struct Identity {
  /// Of what the job means, which comments, layout and its `slurm` section are no part of.
  uint64_t job = 0;
  /// Of the names, sizes and times of the files of each input and outside plugin.
  std::map<std::string, uint64_t> files;
  /// Empty where it is not known yet.
  std::string backend;

  /// What has changed since an earlier run, as a phrase.
  std::optional<std::string> change_since(const Identity& earlier) const;
};

/// The files that a job reads, and what they were like when it was checked.
class WatchedFiles {
 public:
  WatchedFiles() = default;
  WatchedFiles(const Graph& graph, const Registry& registry);

  std::map<std::string, uint64_t> fingerprints() const;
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

/// Changes with a file's size and time of modification. It is 0 if there is no such file.
uint64_t fingerprint_of(const std::filesystem::path& file);
uint64_t fingerprint_of(const Job& job);
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);
uint64_t hash_tree(const Tree& tree, uint64_t hash);

}  // namespace slabflow
