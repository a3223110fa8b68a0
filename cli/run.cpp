// slabflow run
#include "core/session/run.hpp"

#include <nlohmann/json.hpp>

#include "cli/all_ranks.hpp"
#include "cli/commands.hpp"
#include "cli/log.hpp"
#include "cli/progress.hpp"
#include "cli/signals.hpp"
#include "cluster/slurm/allocation.hpp"
#include "core/base/text.hpp"
#include "core/comm/rank_team.hpp"
#include "core/job/trials.hpp"
#include "core/machine/limits.hpp"
#include "core/session/same_job.hpp"

namespace slabflow::cli {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const HostArray& scalar) {
  if (is_complex(scalar.dtype()) || !std::isfinite(scalar.get<double>())) return scalar.text();
  return with_type(scalar.dtype(), [&](auto zero) { return Json(scalar.get<decltype(zero)>()); });
}

void print_json(const Report& report, const Machine& machine) {
  const Resources& resources = machine.resources;
  Json all{{"results", Json::object()},
           {"backend", backend_name(resources.on_gpu)},
           {"ranks", resources.ranks},
           {"threads", resources.threads},
           {"seconds", {{"total", report.seconds}}}};
  for (const auto& [name, value] : report.scalars) all["results"][name] = json_of(value);
  for (size_t i = 0; i < phase_names.size(); ++i) {
    all["seconds"][phase_names.at(i)] = report.phases.at(i).seconds;
    all["bytes"][phase_names.at(i)] = report.phases.at(i).bytes;
  }
  all["bytes"]["decode"] = report.decoded_bytes;
  all["peak_bytes"] = {
      {"host", report.peak_host_bytes}, {"device", report.peak_device_bytes}, {"resident", report.peak_resident_bytes}};
  all["checksums"] = report.checksums;
  all["rounds"] = report.rounds;
  all["kept"] = report.kept_between_passes;
  all["nodes"] = machine.nodes;
  all["gpus"] = machine.gpus;
  all["hardware"] = {{"cpu", cpu_name()}, {"gpu", resources.on_gpu ? machine.device->name() : ""}};
  all["shared"] = {{"gpus", machine.shares_gpus}, {"cores", machine.shares_cores}};
  show("{}\n", all.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_summary(const Report& report, const Graph& graph) {
  if (report.was_complete) return say("slabflow: the outputs are complete already\n");
  for (const std::string& note : report.notes) say("slabflow: {}\n", note);
  const auto is_nan_result = [](const auto& named) { return is_nan(named.second.part(0).template get<double>()); };
  if (const auto found = std::ranges::find_if(report.scalars, is_nan_result); found != report.scalars.end())
    say("slabflow: {} is NaN; if the data have missing values, 'skip_nan: true' leaves them out of a reduction\n",
        found->first);
  for (const Output& output : graph.outputs) say("slabflow: wrote {}\n", output.spec.path.string());
  say("slabflow: done in {:.3f} s, in phases that overlap\n", report.seconds);
  for (size_t i = 0; i < phase_names.size(); ++i) {
    const Meter::Reading& phase = report.phases.at(i);
    if (phase.bytes == 0) continue;
    const auto bytes = static_cast<double>(phase.bytes);
    say("  {:<9}{:>8.3f} s {:>11} {:>8.2f} GB/s\n", phase_names.at(i), phase.seconds, describe_bytes(bytes),
        bytes / phase.seconds / 1e9);
  }
  if (report.decoded_bytes > 0)
    say("  of those read, {} were decoded from chunks\n", describe_bytes(report.decoded_bytes));
  say("  peak memory of a rank: {}{} in host buffers, {} resident\n",
      report.peak_device_bytes > 0 ? describe_bytes(report.peak_device_bytes) + " on the device, " : "",
      describe_bytes(report.peak_host_bytes), describe_bytes(report.peak_resident_bytes));
}

Job job_to_run(const std::string& text, const JobArguments& arguments, const RunArguments& more) {
  const auto job_for = [&](const std::vector<std::string>& swept) {
    std::vector<std::string> settings = arguments.settings;
    settings.insert(settings.end(), swept.begin(), swept.end());
    Job job = parse_job(text, arguments.file, settings);
    if (!more.preview.empty()) make_preview(job, more.preview);
    return job;
  };
  if (!more.sweeps.empty()) return sweep_of(more.sweeps, more.output_folder, job_for);
  Job job = job_for({});
  if (!more.output_folder.empty()) redirect_outputs(job, more.output_folder);
  return job;
}

void run_on(const Communicator& comm, const Formats& formats, const JobArguments& arguments, const RunArguments& more) {
  const bool speaks = comm.rank() == 0;
  const std::string text = read_job_text(comm, arguments.file);
  std::optional<CheckedJob> job;
  MachineOptions wishes;
  comm.together([&] {
    const RankTeam team(comm);
    wishes = arguments.machine_options();
    job.emplace(job_to_run(text, arguments, more), Registry(built_in_plugins()), formats, team);
    wishes.expects_gpus = cluster::gpus_asked_by(job->job()) > 0;
  });
  const Machine machine = claim_machine(comm, wishes);

  ProgressDisplay progress;
  // A preview is made again and again, under a name that only previews have.
  RunOptions options{arguments.scratch,
                     arguments.force || !more.preview.empty(),
                     {},
                     more.resume,
                     {stop_was_asked, arguments.checkpoint_seconds}};
  options.observer.on_cleanup = set_cleanup_paths;
  options.observer.on_warning = [&](const std::string& warning) {
    progress.clear();
    if (speaks) say("warning: {}\n", warning);
  };
  if (speaks && !more.quiet) {
    options.observer.on_progress = [&](double share, const std::string& position) { progress.show(share, position); };
    options.observer.on_notice = [](const std::string& notice) { say("slabflow: {}\n", notice); };
    options.observer.on_start = [&] {
      for (const std::string& notice : machine.notices) say("slabflow: {}\n", notice);
    };
  }
  Plan plan = plan_run(*job, comm, machine, options);
  if (options.observer.on_notice && more.preview.empty() && more.sweeps.empty())
    std::ranges::for_each(job->unused_steps(plan), options.observer.on_notice);
  const Report report = run_job(*job, std::move(plan), comm, machine, options);
  progress.clear();
  if (!speaks) return;
  if (!more.quiet) print_summary(report, job->graph());
  if (arguments.json) return print_json(report, machine);
  for (const auto& [name, value] : report.scalars) show("{} = {}\n", name, value.text());
}

}  // namespace

int run(const JobArguments& job, const RunArguments& arguments) {
  return on_all_ranks([&](const Communicator& comm, const Formats& formats) { run_on(comm, formats, job, arguments); });
}

}  // namespace slabflow::cli
