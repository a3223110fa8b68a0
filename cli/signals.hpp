#pragma once

#include <filesystem>

namespace slabflow::cli {

/// Has the signals that end a job remove its unfinished files first, and turns a file size limit into an error.
void handle_signals();

void remove_on_signal(const std::filesystem::path& file);

/// Safe in a signal handler.
void remove_unfinished_files();

}  // namespace slabflow::cli
