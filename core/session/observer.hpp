#pragma once

#include <functional>
#include <string>

#include "core/publish/outputs.hpp"

namespace slabflow {

/// The callbacks through which a caller watches a run. Each is optional, and is called on every rank by the thread that
/// runs the job.
struct Observer {
  /// Called when the job has passed every check.
  std::function<void()> on_start;
  /// Receives the share of the work that is done and, in a loop, a text with its round and its last records.
  std::function<void(double, const std::string&)> on_progress;
  std::function<void(const std::string&)> on_warning;
  /// Receives remarks that are useful, but that a user can safely ignore.
  std::function<void(const std::string&)> on_notice;
  CleanupListener on_cleanup;
};

}  // namespace slabflow
