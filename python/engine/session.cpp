#include "python/engine/session.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <thread>

#include "core/base/text.hpp"
#include "core/comm/rank_team.hpp"
#include "core/device/callers_context.hpp"
#include "core/load/load.hpp"
#include "core/session/same_job.hpp"
#include "python/engine/blocks.hpp"

namespace slabflow::python {
namespace {

/// Lets Python handle its signals and show progress, from the thread that started the run. Whatever Python raises
/// meanwhile stops the run.
class Watcher {
 public:
  explicit Watcher(const nb::callable& on_progress) : on_progress_(on_progress) {}

  void note(double share, const std::string& position) {
    share_ = share;
    position_ = position;
  }

  /// Any thread may call it.
  bool should_stop() {
    constexpr double seconds_between_looks = 0.05;
    if (std::this_thread::get_id() != caller_ || stops_ || Meter::now() < last_look_ + seconds_between_looks)
      return stops_;
    last_look_ = Meter::now();
    const nb::gil_scoped_acquire lock;
    raised_.attempt([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      on_progress_(share_, position_);
    });
    return stops_ = raised_.failed();
  }

  void rethrow() const {
    if (raised_.failed()) std::rethrow_exception(raised_.error());
  }

 private:
  const nb::callable& on_progress_;
  std::thread::id caller_ = std::this_thread::get_id();
  double last_look_ = Meter::now();
  double share_ = 0;
  std::string position_;
  StickyError raised_;
  std::atomic<bool> stops_ = false;
};

Communicator communicator_for(const std::optional<int>& handle) {
  if (!handle) return {};
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started == 0 || ended != 0) {
    refuse({},
           "slabflow's MPI is not running, so mpi4py must have been built for another MPI library. Build it for "
           "slabflow's with: pip "
           "install --force-reinstall --no-binary mpi4py mpi4py");
  }
  return Communicator(MPI_Comm_f2c(*handle));
}

MachineOptions wishes_of(const RunRequest& request) {
  MachineOptions wishes{parse_backend(request.backend), {}, request.threads};
  if (request.memory) wishes.memory = at_location({"memory"}, [&] { return parse_bytes(*request.memory); });
  if (request.threads && (*request.threads < 1 || *request.threads > most_threads))
    refuse({}, "threads must be from 1 to {}, not {}", most_threads, *request.threads);
  return wishes;
}

Job job_of(const RunRequest& request, std::string text) {
  Job job = parse_job(std::move(text), request.file, request.settings);
  for (const auto& [name, held] : request.inputs) bind_input(job, name, held->description.array);
  job.kept = request.keep;
  return job;
}

nb::list results_of(const Report& report, const Machine& machine) {
  nb::list results;
  for (const auto& [name, value] : report.scalars) results.append(nb::make_tuple(name, exported(value), nb::none()));
  for (const auto& [name, kept] : report.kept) {
    Description description{{kept.view.dtype, kept.view.box.shape()}, std::vector<bool>(kept.view.box.axes())};
    description.array.annotation = kept.annotation;
    // The device must outlive its memory, and an array is destroyed from its end.
    const auto owner = std::make_shared<std::array<std::shared_ptr<void>, 2>>(
        std::array<std::shared_ptr<void>, 2>{machine.device, kept.memory});
    results.append(
        nb::make_tuple(name, exported(kept.view, kept.on_device ? machine.gpu : no_gpu, owner), description));
  }
  return results;
}

}  // namespace

Session::Session(const std::string& plugin_folder) : registry_(plugin_folder) { registry_.adopt(block_operations()); }

std::vector<std::pair<std::string, Description>> Session::check(
    const std::string& text, const std::map<std::string, Description*>& inputs) const {
  Job job = parse_job(text, "job");
  for (const auto& [name, description] : inputs) bind_input(job, name, description->array);
  const Graph graph = load_graph(job, {registry_, formats_, formats_, {}});
  std::vector<std::pair<std::string, Description>> described;
  for (const auto& [name, id] : graph.names) {
    if (!inputs.contains(name)) described.emplace_back(name, Description::of(graph[id]));
  }
  return described;
}

void Session::load_plugin(const std::string& path) {
  registry_.load(path);
  prepared_.clear();
}

std::shared_ptr<Session::Prepared> Session::prepared_for(const RunRequest& request) {
  constexpr size_t most_jobs = 64;
  // Ranks would have to agree on what each has kept.
  if (!request.is_self_contained || request.comm) return std::make_shared<Prepared>();
  std::string key = fmt::format("{}\n{}", request.text.value_or(""), fmt::join(request.keep, " "));
  for (const auto& [name, held] : request.inputs) {
    const std::optional<std::string> own = held->description.key();
    if (!own) return std::make_shared<Prepared>();
    key += fmt::format("\n{} {}", name, *own);
  }
  if (prepared_.size() == most_jobs && !prepared_.contains(key)) prepared_.clear();
  return prepared_.try_emplace(std::move(key), std::make_shared<Prepared>()).first->second;
}

Report Session::run_without_gil(const RunRequest& request, Prepared& prepared, RunOptions& options, Machine& machine) {
  const nb::gil_scoped_release others_may_run;
  const CallersContext context;
  const Communicator comm = communicator_for(request.comm);
  std::string text = request.text ? *request.text : read_job_text(comm, request.file);
  MachineOptions wishes;
  comm.together([&] {
    const RankTeam team(comm);
    wishes = wishes_of(request);
    for (const auto& [name, held] : request.inputs) options.inputs[name] = caller_array(held->given);
    follow_device_memory(options.inputs, wishes);
    if (!prepared.job) prepared.job.emplace(job_of(request, std::move(text)), registry_, formats_, team);
  });
  agree_on_backend(comm, wishes);
  options.force = comm.all_reduce(request.force ? 1 : 0, Combine::min) == 1;
  machine = machine_.claim(comm, wishes);
  const auto room = [](const Resources& of) { return std::tie(of.on_gpu, of.threads, of.host_bytes, of.device_bytes); };
  if (!prepared.is_planned || room(prepared.plan.resources) != room(machine.resources))
    prepared.plan = plan_run(*prepared.job, comm, machine, options);
  prepared.is_planned = prepared.plan.peak_scratch_bytes == 0;
  const BlockFunctions functions(request.functions, machine.gpu);
  return run_job(*prepared.job, prepared.plan, comm, machine, options);
}

nb::tuple Session::run(const RunRequest& request) {
  Watcher watcher(request.on_progress);
  std::vector<std::string> warnings;
  RunOptions options{.scratch = request.scratch,
                     .checkpoints = {[&] { return watcher.should_stop(); }, 0, false},
                     .keeps_on_device = request.keeps_on_device};
  options.observer.on_warning = [&](const std::string& warning) { warnings.push_back(warning); };
  options.observer.on_progress = [&](double share, const std::string& position) { watcher.note(share, position); };
  Machine machine;
  Report report;
  StickyError outcome;
  const std::shared_ptr<Prepared> prepared = prepared_for(request);
  outcome.attempt([&] { report = run_without_gil(request, *prepared, options, machine); });
  watcher.rethrow();
  if (outcome.failed()) std::rethrow_exception(outcome.error());
  return nb::make_tuple(results_of(report, machine), warnings);
}

}  // namespace slabflow::python
