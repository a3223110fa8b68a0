// What makes two runs the same, so that one may continue the other.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace slabflow {

struct Identity {
  /// A hash of what the job means. Comments, layout and the `slurm` section do not count.
  uint64_t job = 0;
  /// For each input and each user's plugin, a hash of the names, sizes and times of its files.
  std::map<std::string, uint64_t> files;
  /// The name of the back end, or empty if none has been chosen yet.
  std::string backend;

  /// Says in a phrase what has changed since an earlier run, or gives nothing if the two are the same.
  std::optional<std::string> change_since(const Identity& earlier) const;
};

/// Hashes a file's size and time of modification. It gives 0 if there is no such file.
uint64_t fingerprint_of(const std::filesystem::path& file);
}  // namespace slabflow
