// slabflow scale
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cli/mpi_session.hpp"
#include "cluster/scale/study.hpp"
#include "cluster/slurm/commands.hpp"
#include "core/base/text.hpp"
#include "core/session/run.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

using namespace cluster;

std::string multiplied(const Job& job, const std::string& name, int ranks) {
  const Tree* param = job.params.find(name);
  const std::optional<HostArray> number = param != nullptr ? parse_number(param->text) : std::nullopt;
  if (!number)
    refuse({job.file}, "--weak needs a param that is a number, and '{}' is {}", name,
           param != nullptr ? "'" + param->text + "'" : "no param");
  return is_real(number->dtype()) ? fmt::to_string(number->get<double>() * ranks)
                                  : fmt::format("{:.0f}", number->get<double>() * ranks);
}

/// Checks the job at every point, so that a study does not fail half way.
Study checked_study(const Job& job, const JobArguments& arguments, const ScaleArguments& more) {
  const FileFormats formats;
  std::vector<int> counts = more.ranks;
  std::ranges::sort(counts);
  counts.erase(std::unique(counts.begin(), counts.end()), counts.end());
  Study study{std::filesystem::path(job.file).filename(), more.weak, {}};
  for (const int ranks : counts) {
    const Point& point =
        study.points.emplace_back(Point{ranks, more.weak.empty() ? "" : multiplied(job, more.weak, ranks)});
    Words settings = arguments.settings;
    if (!more.weak.empty()) settings.push_back(more.weak + "=" + point.size);
    Resources resources = more.submit ? Allocation(job).resources(arguments.machine_options())
                                      : estimate_resources(ranks, arguments.machine_options());
    resources.ranks = ranks;
    CheckedJob(parse_job(job.text, job.file, settings), Registry(built_in_plugins()), formats).plan(resources);
  }
  return study;
}

int submit_study(const Job& job, const Study& study, const JobArguments& arguments, const ScaleArguments& more) {
  Allocation allocation(job);
  const int most = study.points.back().ranks;
  if (job.slurm.find("ranks_per_node") == nullptr && allocation.gpus_per_node == 0)
    allocation.ranks_per_node = static_cast<int>(ceil_div(most, allocation.nodes));
  allocation.nodes = static_cast<int>(ceil_div(most, allocation.ranks_per_node));
  std::optional<Submission> submission;
  if (!more.dry_run) submission.emplace(job);
  Batch batch{allocation, plain_name(job.file),
              arguments.command("scale", submission ? submission->job_file().string() : job.file),
              submission ? submission->folder() : ""};
  batch.command.insert(batch.command.end(), {fmt::format("--ranks={}", fmt::join(more.ranks, ",")),
                                             fmt::format("--repeat={}", more.repeat), "--out", more.out});
  if (!more.weak.empty()) batch.command.push_back("--weak=" + more.weak);
  if (!submission) {
    fmt::print("{}", study_script(batch).text);
    return done;
  }
  const std::string id = submission->submit(study_script(batch));
  fmt::print("job {}\nlog {}-{}.log\n", id, (batch.log_folder / batch.name).string(), id);
  return done;
}

}  // namespace

int scale(const JobArguments& arguments, const ScaleArguments& more) {
  if (launcher_rank()) refuse({}, "scale starts its own ranks; run it without mpirun or srun");
  const Job job = parse_job(read_job_text(arguments.file), arguments.file, arguments.settings);
  Study study = checked_study(job, arguments, more);
  if (more.submit) return submit_study(job, study, arguments, more);

  const std::filesystem::path folder = more.out;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0) refuse({}, "cannot write in the folder {}", more.out);
  const Launcher launcher(Allocation(job), study.points.back().ranks);
  JobArguments each = arguments;
  each.threads = arguments.threads.value_or(launcher.threads());
  study.measure(
      launcher, each.command("run", job.file), more.repeat, folder / fmt::format(".outputs-{}", getpid()),
      [](const Point& point) { say("slabflow: {:.3f} s on {}\n", point.seconds, counted(point.ranks, "rank")); });

  fmt::print("{}", arguments.json ? as_json(study) : as_table(study));
  write_file(folder / "scaling.txt", as_table(study));
  write_file(folder / "scaling.csv", as_csv(study));
  write_file(folder / "scaling.json", as_json(study));
  write_file(folder / "scaling.svg", as_svg(study));
  say("slabflow: wrote {}.txt, .csv, .json and .svg\n", (folder / "scaling").string());
  if (!study.differences.empty()) fail("the results depend on the run: {}", fmt::join(study.differences, "; "));
  if (more.weak.empty()) say("slabflow: all scalars and checksums are the same in every run\n");
  return done;
}

}  // namespace slabflow::cli
