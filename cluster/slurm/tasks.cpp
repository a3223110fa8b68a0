#include "cluster/slurm/tasks.hpp"

#include "cluster/probe/machine_file.hpp"
#include "core/base/name_order.hpp"
#include "core/base/patterns.hpp"
#include "core/base/text.hpp"
#include "core/job/trials.hpp"
#include "core/plan/prediction.hpp"
#include "core/publish/outputs.hpp"
#include "core/session/earlier_run.hpp"

namespace slabflow::cluster {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code unreadable;
  return fs::weakly_canonical(fs::absolute(path), unreadable);
}

std::optional<std::string> warning_of_time(const CheckedJob& job, const Allocation& allocation, Resources resources,
                                           const MachineModel& named) {
  if (allocation.seconds == 0) return std::nullopt;
  const MachineModel& machine = (named.gpus > 0) == resources.on_gpu ? named : MachineModel::typical(resources.on_gpu);
  // An allocation does not say how much memory a GPU has.
  resources.device_bytes = std::max(resources.device_bytes, machine.device_bytes);
  const Prediction prediction = predict(job.graph(), job.plan(resources), machine);
  if (prediction.seconds < static_cast<double>(allocation.seconds - allocation.stop_before)) return std::nullopt;
  return fmt::format(
      "the model {} predicts {}{}, which is more than this time leaves; the job would then stop with a checkpoint{}",
      machine.name, prediction.is_at_most ? "up to " : "", describe_seconds(prediction.seconds),
      allocation.requeues > 0 ? ", and wait in the queue again" : "");
}

/// Such as `1,2,4`, `[0,1],[0,2]` or one number. Anything else is a pattern of files.
bool is_list_of_values(const std::string& text) {
  return text.find_first_of("*?") == std::string::npos && (text.find(',') != std::string::npos || parse_number(text));
}

}  // namespace

bool TaskChecker::is_to_run(Job job) const {
  const Allocation allocation(job);
  const Resources resources = allocation.resources(wishes);
  const CheckedJob checked(std::move(job), Registry(built_in_plugins), formats);
  checked.plan(resources);
  std::vector<Remark> remarks = checked.graph().remarks;
  if (const auto warning = warning_of_time(checked, allocation, resources, read_machine(machine, resources.on_gpu)))
    remarks.push_back({Remark::Kind::warning, allocation.time_where.text(), *warning});
  on_remarks(remarks);
  const std::vector<std::string> existing = checked.existing_outputs();
  for (const Output& output : checked.graph().outputs) {
    if (WorkFolder::is_held(OutputPaths(output.spec).folder))
      refuse(output.spec.where, "another job is writing {}", output.spec.path.string());
  }
  if (force) return true;
  Identity identity = checked.identity();
  if (resources.on_gpu || wishes.backend == Backend::cpu) identity.backend = backend_name(resources.on_gpu);
  const EarlierRun earlier(checked.job(), checked.graph(), identity);
  earlier.refuse_to_replace(existing);
  return !earlier.stamp || std::ranges::count(earlier.published, false) > 0;
}

ArrayTasks find_tasks(const std::string& text, const std::string& job_file, const Words& settings,
                      const std::string& array, const TaskChecker& checker) {
  const size_t equals = array.find('=');
  if (equals == std::string::npos)
    refuse({}, "--array {}: write it as PARAM=PATTERN, with the pattern in quotes, or as PARAM=VALUE,VALUE", array);
  ArrayTasks tasks;
  tasks.param = array.substr(0, equals);
  const auto job_for = [&](const std::string& file) {
    Words all = settings;
    all.push_back(tasks.param + "=" + file);
    return parse_job(text, job_file, all);
  };

  const std::string given = array.substr(equals + 1);
  std::error_code unreadable;
  tasks.are_files = fs::exists(given, unreadable) || !is_list_of_values(given);
  const Words files = tasks.are_files ? NameOrder(files_matching(given)).names
                                      : at_location({"--array " + array}, [&] { return values_in(given); });
  std::map<fs::path, const std::string*> writers;
  for (const std::string& file : files) {
    const Job job = job_for(file);
    for (const Tree& output : job.outputs.items) {
      const auto [first, is_new] = writers.emplace(resolved(output.key), &file);
      if (is_new || first->second == &file) continue;
      if (!tasks.are_files) {
        refuse(output.key_where,
               "the tasks for {} and {} would both write {}; put ${{{}}} into the names of the outputs", *first->second,
               file, output.key, tasks.param);
      }
      refuse(output.key_where,
             "the tasks for {} and {} would both write {}; name outputs with ${{{}.stem}}, and give the files stems of "
             "their own",
             *first->second, file, output.key, tasks.param);
    }
  }

  for (const std::string& file : files) {
    if (const auto writer = writers.find(resolved(file)); writer != writers.end() && writer->second != &file) {
      tasks.warnings.push_back(fmt::format("{} is left out: it is the output for {}", file, *writer->second));
      continue;
    }
    try {
      const bool is_missing = checker.is_to_run(job_for(file));
      if (is_missing) tasks.values.push_back(file);
      tasks.complete += is_missing ? 0 : 1;
    } catch (const UserError& error) {
      tasks.warnings.push_back(fmt::format("{} is left out: {}", file, error.what()));
      ++tasks.bad;
    }
  }
  return tasks;
}

}  // namespace slabflow::cluster
