#include "cluster/slurm/commands.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

namespace fs = std::filesystem;
constexpr const char* home = "slabflow-jobs";

/// A job inherits the environment. There srun would take what describes the submitter's own allocation for options, and
/// slabflow its GPUs, its rank and its restarts for those of the new job.
void forget_own_allocation() {
  // Each also stands for the names that begin with it.
  constexpr std::array of_an_allocation{"SLURM_MEM_",
                                        "SLURM_CPU",
                                        "SLURM_GPU",
                                        "SLURM_GRES",
                                        "SLURM_TRES_",
                                        "SLURM_SHARDS_",
                                        "SLURM_JOB_GPUS",
                                        "SLURM_STEP",
                                        "SLURM_NTASKS",
                                        "SLURM_NPROCS",
                                        "SLURM_DISTRIBUTION",
                                        "SLURM_THREADS_PER_CORE",
                                        "SLURM_OVERCOMMIT",
                                        "SLURM_EXCLUSIVE",
                                        "SLURM_RESTART_COUNT",
                                        "SLURM_HET_",
                                        "SRUN_CPUS_PER_TASK",
                                        "CUDA_VISIBLE_DEVICES",
                                        "ROCR_VISIBLE_DEVICES",
                                        "GPU_DEVICE_ORDINAL",
                                        "ZE_AFFINITY_MASK",
                                        "PMI_RANK",
                                        "PMIX_RANK",
                                        "OMPI_COMM_WORLD_"};
  if (!environment("SLURM_JOB_ID")) return;
  Words inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) inherited.push_back(split(*entry, '=')[0]);
  for (const std::string& name : inherited) {
    if (std::ranges::any_of(of_an_allocation, [&](const char* start) { return name.starts_with(start); }))
      unsetenv(name.c_str());
  }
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

std::string Submission::submit(const Script& script, const std::string& after) {
  const fs::path path = folder_ / (submitted_ == 0 ? "job.sbatch" : fmt::format("job-{}.sbatch", submitted_ + 1));
  write_file(path, script.text);
  Words command{"sbatch", "--parsable"};
  command.insert(command.end(), script.options.begin(), script.options.end());
  if (!after.empty()) command.push_back("--dependency=afterany:" + after);
  command.push_back(path);
  forget_own_allocation();
  const Finished sbatch = run_program(command);
  if (sbatch.status != 0) refuse({}, "Slurm refused the job:\n{}", trimmed(sbatch.errors + sbatch.output));
  ++submitted_;
  fmt::print(stderr, "{}", sbatch.errors);
  // The last line has the id, and after a semicolon the cluster.
  return split(split(split(trimmed(sbatch.output), '\n').back(), ';')[0], ' ').back();
}

}  // namespace slabflow::cluster
