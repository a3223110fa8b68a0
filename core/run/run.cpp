#include "core/run/run.hpp"

#include "core/base/text.hpp"
#include "core/run/limits.hpp"

namespace slabflow {
namespace {

std::string text_of(const Tree& value) {
  if (!value.is_list()) return value.text;
  std::vector<std::string> items;
  items.reserve(value.items.size());
  for (const Tree& item : value.items) items.push_back(text_of(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

Provenance provenance_of(const Job& job, const RunState& state, const Report& report) {
  Provenance provenance{
      job.text, {}, {}, state.device.is_gpu() ? "cuda" : "cpu", state.comm.size(), {{"total", report.seconds}}};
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

/// Ranks that see different files or settings would otherwise wait for one another for ever.
void check_ranks_agree(const Communicator& comm, const Graph& graph, const Plan& plan) {
  uint64_t hash = plan.stages.size();
  for (const Node& node : graph.nodes) {
    hash = mix_bits(hash + node.dtype);
    for (const Index length : node.domain.shape) hash = mix_bits(hash + length);
    for (const formula::Instruction& instruction : node.program.code) hash = mix_bits(hash + instruction.payload);
  }
  std::array<Index, 2> bounds{static_cast<Index>(hash), static_cast<Index>(~hash)};
  comm.all_reduce(bounds, Combine::max);
  if (bounds[0] != ~bounds[1]) {
    throw AgreedError("the ranks see different jobs: their input files, params or environment variables differ", true);
  }
}

std::filesystem::path scratch_folder(const Graph& graph, const RunOptions& options) {
  if (!options.scratch.empty()) return options.scratch;
  return std::filesystem::absolute(graph.outputs.empty() ? "x" : graph.outputs[0].spec.path).parent_path();
}

Report run_planned(const CheckedJob& job, RunState& state, const RunOptions& options) {
  const double start = Meter::now();
  const Index queue_bytes = state.plan.most_lanes * state.plan.staging_bytes / 2;
  state.outputs.emplace(state.graph, job.formats(), state.comm,
                        OutputFiles::Options{options.force, queue_bytes, options.observer.on_partial_file});
  Executor(
      state, [&](const Discoveries& found) { return job.rebuild(found); }, options.observer)
      .run_all();
  Report report;
  for (const NamedNode& scalar : state.graph.scalars)
    report.scalars.emplace_back(scalar.name, state.values[scalar.node]);
  for (const auto& [id, notes] : state.notes) {
    for (const std::string& note : notes) report.notes.push_back(state.graph[id].label + ": " + note);
  }
  state.outputs->put_values(state.graph, state.known_values());
  measure(state, start, report);
  if (state.graph.outputs.empty()) return report;
  state.meter.time(Phase::write, 0, [&] { state.outputs->commit(provenance_of(job.job(), state, report)); });
  measure(state, start, report);
  return report;
}

}  // namespace

std::shared_ptr<Source> CheckedJob::OpenSources::open(const InputAddress& address) const {
  std::shared_ptr<Source>& source = open_[address];
  if (!source) source = opener_.open(address);
  return source;
}

CheckedJob::CheckedJob(Job job, const std::filesystem::path& built_in_plugins, const Formats& formats)
    : job_(std::move(job)), formats_(formats), registry_(built_in_plugins), sources_(formats) {
  for (const Tree& plugin : job_.plugins) at_location(plugin.where, [&] { registry_.load(plugin.text); });
  graph_ = rebuild({});
}

Graph CheckedJob::rebuild(const Discoveries& discoveries) const {
  return build_graph(job_, {registry_, sources_, formats_}, discoveries);
}

Plan CheckedJob::plan(const Resources& resources) const {
  Plan plan = at_location({job_.file}, [&] { return make_plan(graph_, resources); });
  for (NodeId id = 0; resources.on_gpu && id < std::ssize(graph_.nodes); ++id) {
    const Node& node = graph_[id];
    if (plan.live[id] && node.invocation && node.invocation->operation->run_cuda == nullptr) {
      refuse(node.where, "{} has no CUDA kernel; run this job with --backend cpu", node.invocation->name);
    }
  }
  return plan;
}

Report run_job(const CheckedJob& job, const Communicator& comm, const Machine& machine, const RunOptions& options) {
  RunState state{comm, *machine.device, scratch_folder(job.graph(), options), job.graph(), {}};
  comm.together([&] {
    state.plan = job.plan(machine.resources);
    const std::vector<std::string> existing = check_output_paths(state.graph, job.job().file);
    if (!options.force && !existing.empty()) throw UserError(existing[0]);
    try {
      if (state.plan.peak_scratch_bytes > 0) File::scratch(state.scratch);
    } catch (const std::runtime_error& error) {
      refuse({}, "{}; choose another folder with --scratch", error.what());
    }
  });
  check_ranks_agree(comm, state.graph, state.plan);
  if (options.observer.on_start) options.observer.on_start();
  try {
    return run_planned(job, state, options);
  } catch (const AgreedError& error) {
    throw AgreedError(error.what(), false);
  }
}

}  // namespace slabflow
