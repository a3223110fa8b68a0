#include "cluster/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/base/error.hpp"
#include "core/base/file.hpp"

namespace slabflow::cluster {
namespace {

/// Collects what a program prints.
File capture() {
  const int descriptor = memfd_create("output", MFD_CLOEXEC);
  File file(fmt::format("/proc/self/fd/{}", descriptor), O_RDWR | O_APPEND, "a program's output");
  close(descriptor);
  return file;
}

}  // namespace

Finished run_program(const Words& words, const Words& settings) {
  constexpr int not_found = 127;
  const File nothing("/dev/null", O_RDONLY);
  const File output = capture();
  const File errors = capture();
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const pid_t child = fork();
  if (child < 0) fail("cannot start {}: {}", words[0], std::generic_category().message(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(nothing.descriptor(), STDIN_FILENO);
    dup2(output.descriptor(), STDOUT_FILENO);
    dup2(errors.descriptor(), STDERR_FILENO);
    for (const std::string& setting : settings) {
      const size_t equals = setting.find('=');
      setenv(setting.substr(0, equals).c_str(), setting.c_str() + equals + 1, 0);
    }
    execvp(arguments[0], arguments.data());
    _exit(not_found);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  Finished finished{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output.head(highest<Index>),
                    errors.head(highest<Index>)};
  if (finished.status == not_found && finished.errors.empty()) refuse({}, "there is no {} on the PATH", words[0]);
  return finished;
}

std::string shell_quoted(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=.,/:@%").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) {
    // sbatch refuses a script with CR LF in it.
    quoted += c == '\'' ? "'\\''" : (c == '\r' ? "'$'\\r''" : std::string(1, c));
  }
  return quoted + "'";
}

std::string shell_line(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_quoted(word);
  return line;
}

}  // namespace slabflow::cluster
