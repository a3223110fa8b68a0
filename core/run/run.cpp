#include "core/run/run.hpp"

#include "core/base/text.hpp"
#include "core/run/limits.hpp"
#include "core/run/resume/earlier_run.hpp"
#include "core/run/same_job.hpp"

namespace slabflow {
namespace {

std::string text_of(const Tree& value) {
  if (value.is_text()) return value.text;
  std::vector<std::string> items;
  items.reserve(value.items.size());
  for (const Tree& item : value.items) items.push_back(text_of(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Provenance provenance_of(const Job& job, const RunState& state, const Report& report) {
  Provenance provenance{
      job.text, {}, {}, backend_name(state.device.is_gpu()), state.comm.size(), {{"total", report.seconds}}};
  for (const Tree& param : job.params.items) provenance.params.emplace_back(param.key, text_of(param));
  for (const Node& node : state.graph.nodes) {
    if (node.kind != NodeKind::input) continue;
    const SourceInfo& info = node.source->info();
    provenance.inputs.push_back({node.label, info.dataset, info.files, info.dtype, info.shape});
  }
  for (size_t i = 0; i < phase_names.size(); ++i)
    provenance.seconds.emplace_back(phase_names.at(i), report.phases.at(i).seconds);
  return provenance;
}

void measure(const RunState& state, double start, Report& report) {
  constexpr double ticks_per_second = 1e9;
  std::vector<Index> largest{static_cast<Index>((Meter::now() - start) * ticks_per_second),
                             state.device.peak_host_bytes(), state.device.peak_device_bytes(), peak_resident_bytes()};
  const size_t first_phase = largest.size();
  std::vector<Index> bytes;
  for (size_t i = 0; i < phase_names.size(); ++i) {
    const Meter::Reading reading = state.meter.reading(static_cast<Phase>(i));
    largest.push_back(static_cast<Index>(reading.seconds * ticks_per_second));
    bytes.push_back(reading.bytes);
  }
  state.comm.all_reduce(largest, Combine::max);
  state.comm.all_reduce(bytes, Combine::sum);
  report.seconds = static_cast<double>(largest[0]) / ticks_per_second;
  report.peak_host_bytes = largest[1];
  report.peak_device_bytes = largest[2];
  report.peak_resident_bytes = largest[3];
  for (size_t i = 0; i < bytes.size(); ++i)
    report.phases.at(i) = {static_cast<double>(largest[first_phase + i]) / ticks_per_second, bytes[i]};
}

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
  Run(const CheckedJob& job, RunState& state, const RunOptions& options)
      : job_(job), state_(state), options_(options), comm_(state.comm) {
    record_.identity = job.identity();
    record_.identity.backend = backend_name(state.device.is_gpu());
    record_.force = options.force;
    record_.is_corrected = true;
  }

  /// Finds the last mistakes. Gives a report if that leaves nothing to run.
  std::optional<Report> prepare() {
    comm_.on_first_rank([&] { find_existing(); });
    const OutputFiles& outputs = state_.outputs.emplace(state_.graph, comm_, options_.observer.on_cleanup);
    folder_ = state_.graph.outputs.empty() ? checkpoint_folder(job_.job(), state_.graph) : outputs.paths(0).folder;
    std::optional<EarlierRun> earlier;
    comm_.on_first_rank([&] {
      // Another run may have published them while this one waited for its locks.
      const std::vector<std::string> existing = find_existing();
      if (!options_.resume) return drop_checkpoint("starting afresh without --resume");
      earlier.emplace(job_.job(), state_.graph, record_.identity);
      if (!options_.force) earlier->refuse_to_replace(existing);
      if (earlier->outdated) drop_checkpoint("starting afresh since " + *earlier->outdated);
    });
    if (!options_.resume) return std::nullopt;
    record_.force = comm_.all_reduce(record_.force || (earlier && earlier->was_forced) ? 1 : 0, Combine::max) == 1;
    if (const std::string stamp = comm_.broadcast(earlier && earlier->stamp ? encode(*earlier->stamp) : "");
        !stamp.empty())
      return finish_off(decode_stamp(stamp), earlier ? earlier->published : std::vector<bool>{});
    adopt(earlier ? std::move(earlier->record) : std::nullopt);
    return std::nullopt;
  }

  const std::filesystem::path& folder() const { return folder_; }

  Report execute() {
    const double start = Meter::now();
    const Stamp stamp{record_.identity, record_.force, 0, {}};
    const Index queue_bytes = state_.plan.most_lanes * state_.plan.staging_bytes / 2;
    state_.outputs->open(state_.graph, job_.formats(), queue_bytes, record_.serial > 0 ? &record_.outputs : nullptr);
    comm_.together(
        [&] { state_.checkpoints.emplace(state_, options_.checkpoints, folder_, std::move(record_), job_.files()); });
    Executor(
        state_, [&](const FoundLengths& found) { return job_.rebuild(found); }, options_.observer)
        .run_all();
    comm_.together([&] {
      if (comm_.rank() == 0) job_.files().check();
      check_outputs(state_.graph, options_.outputs, true);
    });

    Report report;
    for (const NamedNode& scalar : state_.graph.scalars)
      report.scalars.emplace_back(scalar.name, state_.values[scalar.node]);
    for (const auto& [id, notes] : state_.notes) {
      for (const std::string& note : notes) report.notes.push_back(state_.graph[id].label + ": " + note);
    }
    state_.outputs->put_values(state_.graph, state_.known_values(), state_.checksums);
    report.checksums = state_.checksums;
    report.rounds = state_.rounds_run;
    measure(state_, start, report);
    state_.checkpoints->discard();
    if (!state_.graph.outputs.empty()) {
      state_.meter.time(Phase::write, 0, [&] {
        state_.outputs->complete(state_.graph, provenance_of(job_.job(), state_, report),
                                 {stamp.identity, stamp.force, 0, report.scalars});
        state_.outputs->publish(stamp.force);
      });
    }
    // Last, so that a caller's arrays are as they were after any other failure.
    deliver_outputs(state_, options_.outputs);
    measure(state_, start, report);
    return report;
  }

 private:
  std::vector<std::string> find_existing() const {
    std::vector<std::string> existing = check_output_paths(state_.graph, job_.job().file);
    if (!options_.force && !options_.resume && !existing.empty()) throw UserError(existing[0]);
    return existing;
  }

  void drop_checkpoint(const std::string& reason) const {
    if (std::error_code unreadable; !std::filesystem::exists(folder_ / WorkFolder::record_name, unreadable)) return;
    if (state_.graph.outputs.empty() && WorkFolder::is_held(folder_)) return;
    notify(options_.observer.on_warning,
           fmt::format("{}, and dropping the checkpoint in {}", reason, folder_.string()));
    if (state_.graph.outputs.empty()) WorkFolder(folder_, folder_).keep(false);
  }

  Report finish_off(const Stamp& stamp, const std::vector<bool>& published) {
    state_.outputs->publish(stamp.force || options_.force, published);
    Report report;
    report.scalars = stamp.scalars;
    report.was_complete = true;
    return report;
  }

  /// Rank 0 has the record, if there is one.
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
  RunState& state_;
  const RunOptions& options_;
  const Communicator& comm_;
  std::filesystem::path folder_;
  Record record_;
};

}  // namespace

Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options) {
  RunState state{comm, *machine.device, scratch_folder(job.graph(), options), job.graph(), {}};
  Resources resources = machine.resources;
  // Only rank 0 looks, because another node that found the folder absent would go on believing so.
  const Index free_bytes = comm.all_reduce(comm.rank() == 0 ? free_bytes_in(state.scratch) : 0, Combine::max);
  resources.free_disk_bytes = 0.9 * static_cast<double>(free_bytes);
  comm.together([&] {
    check_outputs(state.graph, options.outputs, false);
    adopt_inputs(state, options.inputs);
    state.plan = job.plan(resources);
  });
  check_ranks_agree(comm, state.graph, state.plan);
  Run run(job, state, options);
  if (std::optional<Report> report = run.prepare()) return std::move(*report);
  comm.together([&] {
    try {
      if (state.plan.peak_scratch_bytes > 0) File::scratch(state.scratch);
    } catch (const std::runtime_error& error) {
      refuse({}, "{}; choose another folder with --scratch", error.what());
    }
  });
  if (options.observer.on_start) options.observer.on_start();
  for (const Remark& remark : state.graph.remarks)
    notify(remark.kind == Remark::Kind::warning ? options.observer.on_warning : options.observer.on_notice,
           remark.message());
  for (const std::string& notice : fallback_notices(state.graph, state.plan))
    notify(options.observer.on_notice, notice);
  try {
    return run.execute();
  } catch (const AgreedError& error) {
    // A file that is rewritten under a run makes for all kinds of errors.
    comm.on_first_rank([&] { job.files().check(); });
    throw AgreedError(error.what(), std::string_view(error.what()).starts_with(damage_in(run.folder())));
  }
}

}  // namespace slabflow
