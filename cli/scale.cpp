// slabflow scale
#include <unistd.h>

#include <fstream>

#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cli/mpi_session.hpp"
#include "cluster/scale/design.hpp"
#include "cluster/slurm/commands.hpp"
#include "core/base/file.hpp"
#include "core/base/text.hpp"
#include "io/formats.hpp"

namespace slabflow::cli {
namespace {

using namespace cluster;
namespace fs = std::filesystem;

/// The ranks on a node of the largest point.
int ranks_on_a_full_node(const Job& job, const ScaleArguments& more) {
  const Allocation allocation(job);
  if (job.slurm.find("ranks_per_node") != nullptr || allocation.gpus_per_node > 0) return allocation.ranks_per_node;
  return static_cast<int>(ceil_div(std::ranges::max(more.ranks), allocation.nodes));
}

/// It holds only the nodes and GPUs that so many ranks use.
Allocation allocation_for(const Job& job, const ScaleArguments& more, int ranks) {
  Allocation allocation(job);
  const int full = ranks_on_a_full_node(job, more);
  allocation.nodes = static_cast<int>(ceil_div(ranks, full));
  allocation.ranks_per_node = static_cast<int>(ceil_div(ranks, allocation.nodes));
  allocation.gpus_per_node =
      static_cast<int>(ceil_div(Index{allocation.gpus_per_node} * allocation.ranks_per_node, full));
  return allocation;
}

Study checked_study(const Job& job, const JobArguments& arguments, const ScaleArguments& more) {
  const auto resources_for = [&](int ranks) {
    MachineOptions wishes = arguments.machine_options();
    if (more.submit || !more.points_folder.empty()) {
      Resources resources = allocation_for(job, more, ranks).resources(wishes);
      resources.ranks = ranks;
      if (ranks % resources.ranks_per_node != 0) resources.ranks_per_node = 1;
      return resources;
    }
    if (wishes.backend == Backend::automatic && !survey_gpus().usable.empty()) wishes.backend = Backend::cuda;
    wishes.threads = wishes.threads.value_or(estimate_resources(std::ranges::max(more.ranks), {}).threads);
    return estimate_resources(ranks, wishes);
  };
  return StudyDesign{job, arguments.settings, more.ranks, more.weak, arguments.machine, resources_for}.checked(
      Registry(built_in_plugins()), FileFormats());
}

/// Each point is a job of its own, and a last one collects them.
int submit_study(const Job& job, const Study& study, const JobArguments& arguments, const ScaleArguments& more) {
  std::optional<Submission> submission;
  if (!more.dry_run) submission.emplace(job);
  const fs::path folder = submission ? submission->folder() : "";
  Words command = arguments.command("scale", submission ? submission->job_file().string() : job.file);
  command.insert(command.end(),
                 {fmt::format("--ranks={}", fmt::join(more.ranks, ",")), fmt::format("--repeat={}", more.repeat),
                  "--out", more.out, "--points-folder", submission ? folder : fs::path(more.out)});
  if (!more.weak.empty()) command.push_back("--weak=" + more.weak);
  if (!arguments.machine.empty()) command.push_back("--machine=" + arguments.machine);
  Words ids;
  const auto send = [&](const Batch& batch, const std::string& after) {
    if (!submission) return fmt::print("{}\n", study_script(batch).text);
    const std::string& id = ids.emplace_back(submission->submit(study_script(batch), after));
    fmt::print("job {}\nlog {}-{}.log\n", id, (folder / batch.name).string(), id);
  };
  for (const Point& point : study.points) {
    Words own = command;
    own.push_back(fmt::format("--only={}", point.ranks));
    send({allocation_for(job, more, point.ranks), fmt::format("{}-{}", plain_name(job.file), point.ranks), own, folder},
         "");
  }
  // The collector stays in the study's partition, which may refuse a job without a GPU.
  Allocation small = allocation_for(job, more, 1);
  small.time = "10";
  send({small, plain_name(job.file), command, folder}, fmt::to_string(fmt::join(ids, ":")));
  return done;
}

fs::path file_of_point(const ScaleArguments& more, int ranks) {
  return fs::path(more.points_folder) / fmt::format("point-{}.json", ranks);
}

void measure(const Job& job, Study& study, const JobArguments& arguments, const ScaleArguments& more) {
  const Launcher launcher = more.only > 0 ? Launcher(Allocation(job), more.only, ranks_on_a_full_node(job, more))
                                          : Launcher(Allocation(job), study.points.back().ranks);
  JobArguments each = arguments;
  each.threads = arguments.threads.value_or(launcher.threads());
  for (Point& point : study.points) {
    if (more.only > 0 && point.ranks != more.only) continue;
    // Jobs on other nodes may have the same process number.
    const fs::path outputs = fs::path(more.out) / fmt::format(".outputs-{}-{}", point.ranks, getpid());
    study.measure(point, launcher, each.command("run", job.file), more.repeat,
                  more.only > 0 || &point == study.points.data(), outputs);
    say("slabflow: {:.3f} s on {}\n", point.reports.back()["seconds"]["total"].get<double>(),
        counted(point.ranks, "rank"));
    if (more.only > 0) write_file(file_of_point(more, point.ranks), nlohmann::json(point.reports).dump());
  }
}

/// Gives the ranks of the points whose jobs have left nothing, and drops those.
std::vector<int> collect(Study& study, const ScaleArguments& more) {
  std::vector<int> missing;
  for (Point& point : study.points) {
    const auto reports = nlohmann::json::parse(std::ifstream(file_of_point(more, point.ranks)), nullptr, false);
    if (reports.is_array()) point.reports = reports;
    if (point.reports.empty()) missing.push_back(point.ranks);
  }
  std::erase_if(study.points, [](const Point& point) { return point.reports.empty(); });
  if (study.points.empty()) fail("no point of the study has been measured; see the logs in {}", more.points_folder);
  return missing;
}

}  // namespace

int scale(const JobArguments& arguments, const ScaleArguments& more) {
  if (launcher_rank()) refuse({}, "scale starts its own ranks; run it without mpirun or srun");
  const Job job = parse_job(read_job_text(arguments.file), arguments.file, arguments.settings);
  Study study = checked_study(job, arguments, more);
  for (const std::string& warning : study.warnings_of_uneven_work()) say("warning: {}\n", warning);
  if (more.submit) return submit_study(job, study, arguments, more);

  const fs::path folder = more.out;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0) refuse({}, "cannot write in the folder {}", more.out);
  const bool collects = !more.points_folder.empty() && more.only == 0;
  if (!collects) measure(job, study, arguments, more);
  if (more.only > 0) return done;
  const std::vector<int> missing = collects ? collect(study, more) : std::vector<int>{};
  study.evaluate();

  fmt::print("{}", arguments.json ? as_json(study) : as_table(study));
  write_file(folder / "scaling.txt", as_table(study));
  write_file(folder / "scaling.csv", as_csv(study));
  write_file(folder / "scaling.json", as_json(study));
  write_file(folder / "scaling.svg", as_svg(study));
  say("slabflow: wrote {}.txt, .csv, .json and .svg\n", (folder / "scaling").string());
  if (!study.differences.empty()) fail("the results depend on the run: {}", fmt::join(study.differences, "; "));
  if (!missing.empty())
    fail("the jobs for {} ranks have failed, and are left out; see their logs in {}", fmt::join(missing, ", "),
         more.points_folder);
  if (more.weak.empty()) say("slabflow: all scalars and checksums are the same in every run\n");
  return done;
}

}  // namespace slabflow::cli
