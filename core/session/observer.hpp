#pragma once

#include <functional>
#include <string>

#include "core/publish/outputs.hpp"

namespace slabflow {

/// What a caller can watch. Each is optional, and is called on every rank by the thread that runs the job.
struct Observer {
  /// The job has passed every check.
  std::function<void()> on_start;
  /// The share of the work that is done and, in a loop, its round and its last records.
  std::function<void(double, const std::string&)> on_progress;
  std::function<void(const std::string&)> on_warning;
  /// What a user would like to know, and may also do without.
  std::function<void(const std::string&)> on_notice;
  CleanupListener on_cleanup;
};

}  // namespace slabflow
