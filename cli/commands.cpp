#include "cli/commands.hpp"

#include "core/base/text.hpp"

namespace slabflow::cli {
namespace {

std::filesystem::path own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace

MachineOptions JobArguments::machine_options() const {
  MachineOptions options{parse_backend(backend)};
  if (memory) options.memory = at_location({"--memory"}, [&] { return parse_bytes(*memory); });
  options.threads = threads;
  options.may_bind = true;
  return options;
}

std::vector<std::string> JobArguments::command(const std::string& name, const std::string& job_file) const {
  std::vector<std::string> words{own_path(), name, job_file};
  for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
  if (backend != "auto") words.push_back("--backend=" + backend);
  if (memory) words.push_back("--memory=" + *memory);
  if (threads) words.push_back(fmt::format("--threads={}", *threads));
  if (!scratch.empty()) words.push_back("--scratch=" + scratch);
  if (checkpoint_seconds) words.push_back(fmt::format("--checkpoint-every={}", *checkpoint_seconds));
  return words;
}

std::filesystem::path built_in_plugins() { return own_path().parent_path().parent_path() / "lib/slabflow/plugins"; }

}  // namespace slabflow::cli
