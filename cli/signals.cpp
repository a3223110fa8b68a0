#include "cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <list>

namespace slabflow::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;
std::atomic<const Paths*> cleanup_paths = nullptr;
std::atomic<bool> stop_asked = false;

void remove_cleanup_paths() {
  const Paths* paths = cleanup_paths;
  for (size_t i = 0; paths != nullptr && i < paths->size(); ++i) {
    if (unlink((*paths)[i].c_str()) != 0) rmdir((*paths)[i].c_str());
  }
}

void end_by(int signal) {
  remove_cleanup_paths();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGHUP}) {
    if (std::signal(signal, end_by) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  for (const int signal : {SIGTERM, SIGUSR1}) std::signal(signal, [](int /*signal*/) { stop_asked = true; });
  // Writes then fail with an error. For the log that is ignored, so a run outlives the program that reads it.
  for (const int signal : {SIGXFSZ, SIGPIPE}) std::signal(signal, SIG_IGN);
}

bool stop_was_asked() { return stop_asked; }

void set_cleanup_paths(const Paths& paths) {
  // Earlier lists stay, since a handler may be reading them.
  static std::list<Paths> lists;
  cleanup_paths = paths.empty() ? nullptr : &lists.emplace_back(paths);
}

}  // namespace slabflow::cli
