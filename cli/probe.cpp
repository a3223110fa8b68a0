// slabflow probe
#include "cli/all_ranks.hpp"
#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cluster/probe/checks.hpp"
#include "cluster/probe/fitting.hpp"
#include "cluster/probe/machine_file.hpp"

namespace slabflow::cli {
namespace {

using namespace cluster;

/// A whole fit takes about so many times as long as the last run of one of its jobs.
constexpr double timed_runs = 52;

/// Gives the subjects that have failed.
std::vector<std::string> run_checks(const Bench& bench, const std::function<void(const std::string&)>& print) {
  std::vector<std::string> failures;
  for (const SiteCheck& check : site_checks(bench)) {
    if (!check.omission.empty()) {
      print(fmt::format("left out  {}: {}", check.subject, check.omission));
      continue;
    }
    // A crash inside MPI or a driver cannot be caught.
    if (bench.comm().rank() == 0) say("slabflow: trying {}; if the probe ends here, {}\n", check.subject, check.remedy);
    try {
      check.run();
      print("ok        " + check.subject);
    } catch (const AgreedError& error) {
      print(fmt::format("FAILED    {}: {}\n          To avoid it, {}.", check.subject, error.what(), check.remedy));
      failures.push_back(check.subject);
    }
  }
  return failures;
}

void probe_on(const Communicator& comm, const Formats& formats, const JobArguments& job,
              const ProbeArguments& arguments) {
  const auto print = [&](const std::string& line) {
    if (comm.rank() == 0) show("{}\n", line);
  };
  MachineOptions wishes;
  comm.together([&] {
    wishes = job.machine_options();
    if (comm.rank() > 0) return;
    if (!job.force && std::filesystem::exists(arguments.out))
      refuse({}, "{} exists; --force replaces it", arguments.out);
    if (!std::filesystem::is_directory(std::filesystem::absolute(arguments.out).parent_path()))
      refuse({}, "the folder of {} does not exist", arguments.out);
  });
  const Machine machine = claim_machine(comm, wishes);
  for (const std::string& notice : machine.notices) print(notice);
  const Bench bench(comm, machine, formats, Registry(built_in_plugins()), arguments.folder);
  const std::vector<std::string> failures = run_checks(bench, print);
  print("");
  const MachineModel model = fit_machine(bench, arguments.seconds / timed_runs, print);
  comm.on_first_rank([&] { write_file(arguments.out, as_json(model)); });
  if (!model.assumed.empty()) print("The network between nodes was not measured, since all ranks are on one.");
  if (machine.shares_gpus || machine.shares_cores) print("Ranks shared a GPU or cores, so these rates are too low.");
  print(fmt::format("wrote {0}; slabflow check JOB --machine {0} predicts from it", arguments.out));
  if (!failures.empty())
    throw AgreedError(fmt::format("these have failed: {}", fmt::join(failures, "; ")), ErrorKind::failure);
}

}  // namespace

int probe(const JobArguments& job, const ProbeArguments& arguments) {
  return on_all_ranks(
      [&](const Communicator& comm, const Formats& formats) { probe_on(comm, formats, job, arguments); });
}

}  // namespace slabflow::cli
