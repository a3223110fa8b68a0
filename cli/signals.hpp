#pragma once

#include <filesystem>
#include <vector>

namespace slabflow::cli {

/// Has SIGTERM and SIGUSR1 ask for a stop, and SIGINT, SIGHUP and SIGPIPE end the process after it has removed its
/// cleanup paths. A file size limit becomes an error.
void handle_signals();
bool stop_was_asked();

/// Names what a fatal signal removes: files, and then the folders that they leave empty.
void set_cleanup_paths(const std::vector<std::filesystem::path>& paths);

}  // namespace slabflow::cli
