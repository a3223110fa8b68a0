// What makes two runs the same, so that one may continue the other.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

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

/// Changes with a file's size and time of modification. It is 0 if there is no such file.
uint64_t fingerprint_of(const std::filesystem::path& file);
}  // namespace slabflow
