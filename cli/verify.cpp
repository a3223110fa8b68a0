// slabflow verify
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/mpi_session.hpp"
#include "cluster/scale/trial.hpp"
#include "core/base/text.hpp"
#include "core/session/checked_job.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

using namespace cluster;

struct Trial {
  int ranks;
  int threads;
  /// The memory is the least that leaves no more blocks than this; with 0 it is as the user has it.
  double most_blocks;
};

constexpr std::array trials{Trial{3, 1, 0}, Trial{1, 1, 50'000}, Trial{2, 2, 100}, Trial{5, 1, 2000}};

}  // namespace

int verify(const JobArguments& arguments) {
  if (launcher_rank()) refuse({}, "verify starts its own ranks; run it without mpirun or srun");
  const FileFormats formats;
  const CheckedJob job(parse_job(read_job_text(arguments.file), arguments.file, arguments.settings),
                       Registry(built_in_plugins()), formats);
  job.plan(estimate_resources(1, arguments.machine_options()));
  const Launcher launcher(Allocation(job.job()), std::ranges::max(trials, {}, &Trial::ranks).ranks);
  const auto outputs = std::filesystem::path(arguments.scratch) / fmt::format(".slabflow-verify-{}", getpid());
  const nlohmann::json whole = run_trial(launcher, 1, arguments.command("run", arguments.file), outputs);

  Words faults;
  for (const Trial& trial : trials) {
    Resources resources = estimate_resources(trial.ranks, arguments.machine_options());
    resources.on_gpu = whole["backend"] == "cuda";
    resources.threads = trial.threads;
    const Plan plan =
        trial.most_blocks > 0 ? tight_plan(job.graph(), resources, trial.most_blocks) : job.plan(resources);
    JobArguments each = arguments;
    each.backend = whole["backend"];
    each.threads = trial.threads;
    each.memory = fmt::format("{}K", plan.resources.host_bytes >> 10);
    const Words names =
        differences_between(whole, run_trial(launcher, trial.ranks, each.command("run", arguments.file), outputs));
    fmt::print("{}, --threads {} --memory {}, about {:.0f} blocks: {}\n", counted(trial.ranks, "rank"), trial.threads,
               *each.memory, blocks_in(plan),
               names.empty() ? "the same bits" : fmt::format("other bits in {}", fmt::join(names, ", ")));
    faults.insert(faults.end(), names.begin(), names.end());
  }
  if (!faults.empty())
    fail(
        "'{}' depends on how the arrays are split. A kernel may read beyond the reach that it declares, count from its "
        "block's start, or round in an order that the block decides",
        faults[0]);
  return done;
}

}  // namespace slabflow::cli
