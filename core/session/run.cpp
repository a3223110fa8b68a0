#include "core/session/run.hpp"

#include "core/base/text.hpp"
#include "core/checkpoint/stamps.hpp"
#include "core/machine/limits.hpp"
#include "core/session/earlier_run.hpp"
#include "core/session/same_job.hpp"

namespace slabflow {
namespace {

std::filesystem::path scratch_folder(const Graph& graph, const RunOptions& options) {
  if (!options.scratch.empty()) return options.scratch;
  return std::filesystem::absolute(graph.outputs.empty() ? "x" : graph.outputs[0].spec.path).parent_path();
}

void notify(const std::function<void(const std::string&)>& listener, const std::string& text) {
  if (listener) listener(text);
}

std::string describe_position(const Record& record) {
  std::string text = fmt::format("about {:.0f}% done", 100 * record.share);
  for (const auto& [key, loop] : record.loops) {
    if (!loop.finished) text += fmt::format(", {} after {}", split(key, ' ')[0], counted(loop.rounds, "round"));
  }
  return text;
}

/// One run of a job, from what an earlier one has left to its published outputs.
class Run {
 public:
  Run(const CheckedJob& job, RankContext& rank, const RunOptions& options)
      : job_(job), rank_(rank), options_(options), comm_(rank.comm) {
    record_.identity = job.identity();
    record_.identity.backend = backend_name(rank.device.is_gpu());
    record_.force = options.force;
    record_.is_corrected = true;
  }

  /// Finds the last mistakes. Gives a report if that leaves nothing to run.
  std::optional<Report> prepare() {
    comm_.on_first_rank([&] { find_existing(); });
    const OutputFiles& outputs = outputs_.emplace(job_.graph().output_specs(), comm_, options_.observer.on_cleanup);
    folder_ = job_.graph().outputs.empty() ? checkpoint_folder(job_.job(), job_.graph()) : outputs.paths(0).folder;
    std::optional<EarlierRun> earlier;
    comm_.on_first_rank([&] {
      // Another run may have published them while this one waited for its locks.
      const std::vector<std::string> existing = find_existing();
      if (!options_.resume) return drop_checkpoint("starting afresh without --resume");
      earlier.emplace(job_.job(), job_.graph(), record_.identity);
      if (!options_.force) earlier->refuse_to_replace(existing);
      if (earlier->outdated) drop_checkpoint("starting afresh since " + *earlier->outdated);
    });
    if (!options_.resume) return std::nullopt;
    record_.force = comm_.all_reduce(record_.force || (earlier && earlier->was_forced) ? 1 : 0, Combine::max) == 1;
    if (const std::string stamp = comm_.broadcast(earlier && earlier->stamp ? encode(*earlier->stamp) : "");
        !stamp.empty())
      return publish_completed(decode_stamp(stamp), earlier ? earlier->published : std::vector<bool>{});
    adopt(earlier ? std::move(earlier->record) : std::nullopt);
    return std::nullopt;
  }

  Report execute(Plan plan) {
    const double start = Meter::now();
    Stamp stamp{record_.identity, record_.force, 0, {}};
    outputs_->open(job_.graph().output_specs(), job_.formats(), plan.write_batch_bytes, descriptor_limit(),
                   record_.serial > 0 ? &record_.outputs : nullptr);
    Executor executor(rank_, job_.graph(), std::move(plan),
                      {options_.checkpoints, folder_, std::move(record_), job_.files(), *outputs_}, job_.formats(),
                      options_.observer, options_.inputs);
    executor.run_all();
    const PassContext& run = executor.context();
    comm_.together([&] {
      if (comm_.rank() == 0) job_.files().check();
      check_outputs(run.graph, options_.outputs, true);
    });

    if (const auto warning = run.held.nan_watch.warning(run.graph, run.rank))
      notify(options_.observer.on_warning, *warning);
    Report report = collect_results(run);
    report.rounds = executor.rounds_run();
    if (!run.graph.outputs.empty()) measure(run, start, report);
    executor.discard_checkpoint();
    stamp.scalars = report.scalars;
    if (!run.graph.outputs.empty()) {
      rank_.meter.time(Phase::write, 0, [&] {
        outputs_->complete(
            run.graph.output_specs(),
            [&](const OutputSpec& output) { return provenance_of(job_.job(), output.point, run, report); },
            [&](const OutputPaths& paths) { put_stamp(paths.partial, paths.destination, stamp); });
        outputs_->publish(stamp.force);
      });
    }
    // This comes last, so that any other failure leaves a caller's arrays as they were.
    report.kept = deliver_outputs(run, options_.outputs, options_.keeps_on_device);
    measure(run, start, report);
    return report;
  }

 private:
  std::vector<std::string> find_existing() const {
    std::vector<std::string> existing = job_.existing_outputs();
    if (!options_.force && !options_.resume && !existing.empty()) throw UserError(existing[0]);
    return existing;
  }

  void drop_checkpoint(const std::string& reason) const {
    if (std::error_code unreadable; !std::filesystem::exists(folder_ / WorkFolder::record_name, unreadable)) return;
    if (job_.graph().outputs.empty() && WorkFolder::is_held(folder_)) return;
    notify(options_.observer.on_warning,
           fmt::format("{}, and dropping the checkpoint in {}", reason, folder_.string()));
    if (job_.graph().outputs.empty()) WorkFolder(folder_, folder_).keep(false);
  }

  Report publish_completed(const Stamp& stamp, const std::vector<bool>& published) {
    outputs_->publish(stamp.force || options_.force, published);
    Report report;
    report.scalars = stamp.scalars;
    report.was_complete = true;
    return report;
  }

  /// Goes on from the record of an earlier run, if there is one. Only rank 0 has it in `found`.
  void adopt(std::optional<Record> found) {
    std::vector<OutputProgress> outputs = found ? std::exchange(found->outputs, {}) : std::vector<OutputProgress>{};
    const std::string bytes = comm_.broadcast(found ? encode(*found) : "");
    if (bytes.empty())
      return notify(options_.observer.on_notice, "there is no checkpoint, so it starts from the beginning");
    record_ = decode_record(bytes);
    record_.outputs = std::move(outputs);
    record_.force = record_.force || options_.force;
    notify(options_.observer.on_notice,
           fmt::format("resuming from the checkpoint in {}: {}", folder_.string(), describe_position(record_)));
  }

  const CheckedJob& job_;
  RankContext& rank_;
  const RunOptions& options_;
  const Communicator& comm_;
  std::filesystem::path folder_;
  Record record_;
  std::optional<OutputFiles> outputs_;
};

}  // namespace

Plan plan_run(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options) {
  Resources resources = machine.resources;
  // Only rank 0 looks, because another node that found the folder absent would go on believing so.
  const Index free_bytes =
      comm.all_reduce(comm.rank() == 0 ? free_bytes_in(scratch_folder(job.graph(), options)) : 0, Combine::max);
  resources.free_disk_bytes = 0.9 * static_cast<double>(free_bytes);
  Plan plan;
  comm.together([&] {
    check_outputs(job.graph(), options.outputs, false);
    plan = job.plan(resources);
  });
  check_ranks_agree(comm, job.graph(), plan);
  return plan;
}

Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options) {
  return run_job(job, plan_run(job, comm, machine, options), comm, machine, options);
}

Report run_job(const CheckedJob& job, Plan plan, const Communicator& comm, const Machine& machine,
               const RunOptions& options) {
  RankContext rank{comm, *machine.device, scratch_folder(job.graph(), options)};
  Run run(job, rank, options);
  if (std::optional<Report> report = run.prepare()) return std::move(*report);
  comm.together([&] {
    try {
      if (plan.peak_scratch_bytes > 0) File::scratch(rank.scratch);
    } catch (const std::runtime_error& error) {
      refuse({}, "{}; choose another folder with --scratch", error.what());
    }
  });
  if (options.observer.on_start) options.observer.on_start();
  for (const Remark& remark : job.graph().remarks)
    notify(remark.kind == Remark::Kind::warning ? options.observer.on_warning : options.observer.on_notice,
           remark.message());
  for (const std::string& notice : fallback_notices(job.graph(), plan)) notify(options.observer.on_notice, notice);
  try {
    return run.execute(std::move(plan));
  } catch (const AgreedError& error) {
    // A file that is rewritten under a run makes for all kinds of errors.
    comm.on_first_rank([&] { job.files().check(); });
    // Once a run has begun, a mistake that only the data show is a failure too.
    throw AgreedError(error.what(), error.kind() == ErrorKind::mistake ? ErrorKind::failure : error.kind());
  }
}

}  // namespace slabflow
