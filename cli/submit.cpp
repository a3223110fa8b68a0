// slabflow submit
#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cluster/slurm/commands.hpp"
#include "cluster/slurm/tasks.hpp"
#include "core/base/text.hpp"
#include "core/device/cuda.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

using namespace cluster;

/// The arrays that the site's limit cuts the tasks into.
std::vector<ArrayPart> parts_of(const ArrayTasks& tasks, int throttle) {
  const auto limit = static_cast<size_t>(array_limit());
  std::vector<ArrayPart> parts;
  for (const std::string& value : tasks.values) {
    if (parts.empty() || parts.back().values.size() == limit) parts.push_back({tasks.param, {}, throttle});
    parts.back().values.push_back(value);
  }
  return parts;
}

void report(const ArrayTasks& tasks) {
  const char* noun = tasks.are_files ? "file" : "value";
  for (const std::string& warning : tasks.warnings) say("warning: {}\n", warning);
  if (tasks.values.empty() && tasks.bad > 0)
    refuse({}, "nothing was submitted: {} cannot run, and {} complete", counted(tasks.bad, noun),
           counted(tasks.complete, "is", "are"));
  say("slabflow: {} to run, {} complete already, {} left out\n", counted(std::ssize(tasks.values), noun),
      tasks.complete, tasks.warnings.size());
}

}  // namespace

int submit(const JobArguments& arguments, const SubmitArguments& more) {
  const FileFormats formats;
  // The tasks of an array mostly have the same remarks, and the first task that has any stands for them.
  bool has_remarked = false;
  const auto on_remarks = [&](const std::vector<Remark>& remarks) {
    if (!std::exchange(has_remarked, has_remarked || !remarks.empty())) say(remarks);
  };
  const TaskChecker checker{built_in_plugins(), formats,    arguments.machine_options(),
                            arguments.force,    on_remarks, arguments.machine};
  const std::string text = read_job_text(arguments.file);
  std::vector<ArrayPart> parts;
  Words settings = arguments.settings;
  if (!more.array.empty()) {
    const ArrayTasks tasks = find_tasks(text, arguments.file, settings, more.array, checker);
    report(tasks);
    parts = parts_of(tasks, more.throttle);
    if (!parts.empty()) settings.push_back(tasks.param + "=" + tasks.values[0]);
  }
  if (more.array.empty() ? !checker.is_to_run(parse_job(text, arguments.file, settings)) : parts.empty()) {
    say("slabflow: the outputs are complete already, so nothing was submitted; --force makes them again\n");
    return done;
  }

  const Job job = parse_job(text, arguments.file, settings);
  const Allocation allocation(job);
  if (allocation.resources(checker.wishes).on_gpu && cuda_version().empty()) {
    constexpr const char* problem = "the job asks for GPUs, but this slabflow was built without CUDA";
    if (!more.dry_run) throw UserError({job.file}, problem);
    say("warning: {}\n", problem);
  }
  if (environment("SBATCH_EXPORT").value_or("ALL").find("ALL") == std::string::npos &&
      text.find("${env.") != std::string::npos)
    say("warning: SBATCH_EXPORT keeps your environment from the job, so set its ${{env.NAME}} under slurm.setup\n");
  std::optional<Submission> submission;
  if (!more.dry_run) submission.emplace(job);
  const Batch batch{allocation, plain_name(job.file),
                    arguments.command("run", submission ? submission->job_file().string() : job.file),
                    submission ? submission->folder() : ""};
  std::string id;
  for (size_t i = 0; i < std::max<size_t>(parts.size(), 1); ++i) {
    const Script script = run_script(batch, arguments.force, parts.empty() ? nullptr : &parts[i]);
    if (!submission) {
      fmt::print("{}{}", i > 0 ? "\n" : "", script.text);
      continue;
    }
    // A throttle holds within one array, so throttled arrays take turns.
    id = submission->submit(script, more.throttle > 0 ? id : "");
    fmt::print("job {}\nlog {}-{}{}.log\n", id, (batch.log_folder / batch.name).string(), id,
               parts.empty() ? "" : "_*");
  }
  return done;
}

}  // namespace slabflow::cli
