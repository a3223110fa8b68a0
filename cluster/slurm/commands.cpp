#include "cluster/slurm/commands.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

namespace fs = std::filesystem;
constexpr const char* home = "slabflow-jobs";

/// A job inherits the environment, where srun would take the size of the submitter's own allocation for options.
void forget_own_allocation() {
  if (!environment("SLURM_JOB_ID")) return;
  for (const char* name :
       {"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_CPU_BIND", "SLURM_CPU_BIND_LIST",
        "SLURM_CPU_BIND_TYPE", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_NTASKS", "SLURM_NPROCS"})
    unsetenv(name);
}

}  // namespace

int array_limit() {
  constexpr int usual_limit = 1001;
  std::string settings;
  try {
    settings = run_program({"scontrol", "show", "config"}).output;
  } catch (const UserError&) {
    return usual_limit;
  }
  const auto setting = [&](const char* name, long otherwise) {
    const size_t at = settings.find('=', settings.find(name));
    return at == std::string::npos ? otherwise : std::strtol(&settings[at + 1], nullptr, 10);
  };
  const long limit = std::min(setting("MaxArraySize", usual_limit), setting("max_array_tasks", highest<int>));
  if (limit < 1) refuse({}, "this Slurm allows no job arrays");
  return static_cast<int>(limit);
}

Submission::Submission(const Job& job) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  const std::string name = fmt::format("{}-{:%Y%m%d-%H%M%S}", plain_name(job.file), local);
  std::error_code error;
  fs::create_directory(home, error);
  folder_ = fs::path(home) / name;
  for (int twin = 2; !error && !fs::create_directory(folder_, error); ++twin)
    folder_ = fs::path(home) / fmt::format("{}-{}", name, twin);
  if (error) refuse({}, "cannot make the folder {}: {}", home, error.message());
  job_file_ = folder_ / fs::path(job.file).filename();
  write_file(job_file_, job.text);
}

Submission::~Submission() {
  if (submitted_ > 0) return;
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  rmdir(home);
}

std::string Submission::submit(const std::string& script, const std::string& after) {
  const fs::path path = folder_ / (submitted_ == 0 ? "job.sbatch" : fmt::format("job-{}.sbatch", submitted_ + 1));
  write_file(path, script);
  Words command{"sbatch", "--parsable", path};
  if (!after.empty()) command.insert(command.begin() + 1, "--dependency=afterany:" + after);
  forget_own_allocation();
  const Finished sbatch = run_program(command);
  if (sbatch.status != 0) refuse({}, "Slurm refused the job:\n{}", trimmed(sbatch.errors + sbatch.output));
  ++submitted_;
  fmt::print(stderr, "{}", sbatch.errors);
  // The last line has the id, and after a semicolon the cluster.
  return split(split(split(trimmed(sbatch.output), '\n').back(), ';')[0], ' ').back();
}

}  // namespace slabflow::cluster
