#include "library/session.hpp"

#include <dlfcn.h>

#include "core/base/text.hpp"
#include "core/comm/rank_team.hpp"
#include "core/device/callers_context.hpp"
#include "core/session/same_job.hpp"
#include "io/formats.hpp"

namespace slabflow::library {
namespace {

std::filesystem::path own_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&own_folder), &library);
  std::error_code unreadable;
  return std::filesystem::weakly_canonical(library.dli_fname, unreadable).parent_path();
}

/// Found when the library is loaded, since its path may be relative to a working directory that the caller leaves.
const std::filesystem::path plugin_folder = own_folder() / "slabflow" / "plugins";

void apply_option(const std::string& name, const std::string& value, MachineOptions& wishes, RunOptions& options) {
  position_among({"backend", "force", "memory", "scratch", "threads"}, name, "option");
  if (name == "backend") wishes.backend = parse_backend(value);
  if (name == "force") options.force = position_among({"false", "true"}, value, "value of force") == 1;
  if (name == "memory") wishes.memory = at_location({"the option memory"}, [&] { return parse_bytes(value); });
  if (name == "scratch") options.scratch = value;
  if (name != "threads") return;
  const std::optional<HostArray> count = parse_number(value);
  if (!count || !count->fits(SLABFLOW_INT32) || count->get<int>() < 1 || count->get<int>() > most_threads)
    refuse({}, "the option threads must be a whole number from 1 to {}, not '{}'", most_threads, value);
  wishes.threads = count->get<int>();
}

}  // namespace

Report Session::run(const Communicator& comm, std::vector<std::string>& warnings) const {
  const CallersContext context;
  RunOptions how;
  how.checkpoints.seconds = 0;
  how.observer.on_warning = [&](const std::string& warning) { warnings.push_back(warning); };
  how.inputs = gather_bindings(comm, inputs, true);
  how.outputs = gather_bindings(comm, outputs, false);
  const std::string yaml = text ? *text : read_job_text(comm, file);

  std::optional<FileFormats> files;
  std::optional<CheckedJob> job;
  MachineOptions wishes;
  comm.together([&] {
    const RankTeam team(comm);
    for (const auto& [name, value] : options) apply_option(name, value, wishes, how);
    follow_device_memory(how.inputs, wishes);
    follow_device_memory(how.outputs, wishes);
    std::vector<std::string> words;
    for (const auto& [name, value] : settings) words.push_back(fmt::format("{}={}", name, value));
    Job parsed = parse_job(yaml, file, words);
    for (const auto& [name, array] : how.inputs) bind_input(parsed, name, {array.own.dtype, array.shape});
    for (const auto& entry : outputs) parsed.delivered.push_back(entry.first);
    job.emplace(std::move(parsed), Registry(plugin_folder), files.emplace(FileFormats::Role::guest), team);
  });
  agree_on_backend(comm, wishes);
  how.force = comm.all_reduce(how.force ? 1 : 0, Combine::min) == 1;
  return run_job(*job, comm, claim_machine(comm, wishes), how);
}

}  // namespace slabflow::library
