#include "cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string>

namespace slabflow::cli {
namespace {

struct Unfinished {
  std::string path;
  const Unfinished* next;
};

/// Entries are never freed, since a handler may be reading them.
std::atomic<const Unfinished*> unfinished = nullptr;

void end_by(int signal) {
  remove_unfinished_files();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void handle_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, end_by) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

void remove_on_signal(const std::filesystem::path& file) { unfinished = new Unfinished{file, unfinished}; }

void remove_unfinished_files() {
  for (const Unfinished* file = unfinished; file != nullptr; file = file->next) unlink(file->path.c_str());
}

}  // namespace slabflow::cli
