#include "core/session/report.hpp"

#include <set>

#include "core/base/checksum.hpp"
#include "core/machine/limits.hpp"
#include "core/machine/machine.hpp"
#include "core/plan/summary.hpp"

namespace slabflow {

namespace {

/// What a report calls a saved array: its name, or `FILE:NAME` if this file takes a part of what another saves too.
std::string checksum_name(const Graph& graph, int output, int entry) {
  const OutputSpec& own = graph.outputs[output].spec;
  const SavedArray& array = own.arrays[entry];
  const auto saves_it = [&](const Output& other) {
    return other.spec.point == own.point && std::ranges::count(other.spec.arrays, array.name, &SavedArray::name) > 0;
  };
  const bool is_plain =
      array.selection.empty() || (own.compared.empty() && std::ranges::count_if(graph.outputs, saves_it) == 1);
  return own.point.prefix() + (is_plain ? "" : own.path.filename().string() + ":") + array.name;
}

}  // namespace

Report collect_results(const PassContext& run) {
  const Graph& graph = run.graph;
  Report report;
  for (const NamedNode& scalar : graph.scalars) report.scalars.emplace_back(scalar.name, run.held.values[scalar.node]);
  for (const StorePlan& store : run.plan.stores) report.kept_between_passes.insert(describe(graph, store));
  for (const auto& [id, notes] : run.held.notes) {
    for (const std::string& note : notes) report.notes.push_back(graph[id].label + ": " + note);
  }
  for (const auto& [place, checksum] : run.held.checksums)
    report.checksums[checksum_name(graph, place.first, place.second)] = checksum;
  for (int file = 0; file < std::ssize(graph.outputs); ++file) {
    const Output& output = graph.outputs[file];
    for (int entry = 0; entry < std::ssize(output.nodes); ++entry) {
      if (!graph[output.nodes[entry]].is_replicated()) continue;
      HostArray value = run.held.values[output.nodes[entry]];
      const uint64_t checksum = unify_nans_and_sum(value.view(), value.shape());
      report.checksums[checksum_name(graph, file, entry)] = checksum;
      run.sinks[file]->put(entry, output.spec.arrays[entry], value, checksum);
    }
  }
  return report;
}

Provenance provenance_of(const Job& whole, const SweepPoint& point, const PassContext& run, const Report& report) {
  const Job& job = point.empty() ? whole : *std::ranges::find(whole.variants, point, &Job::point);
  // A step that several points share has the label of the first.
  std::set<std::string> labels;
  for (const auto& [name, id] : point.empty() ? std::span<const NamedNode>() : run.graph.names) {
    if (name.starts_with(point.prefix())) labels.insert(run.graph[id].label);
  }
  Provenance provenance{
      job.text, {}, {}, backend_name(run.rank.device.is_gpu()), run.rank.comm.size(), {{"total", report.seconds}}};
  for (const Tree& param : job.params.items) provenance.params.emplace_back(param.key, param.spelt());
  for (const Node& node : run.graph.nodes) {
    if (!node.kind.is<Node::FileInput>() || (node.name() != node.label && !labels.contains(node.label))) continue;
    const SourceInfo& info = node.source()->info();
    provenance.inputs.push_back({node.name(), info.dataset, info.files, info.dtype, info.shape});
  }
  for (size_t i = 0; i < phase_names.size(); ++i)
    provenance.seconds.emplace_back(phase_names.at(i), report.phases.at(i).seconds);
  return provenance;
}

void measure(const PassContext& run, double start, Report& report) {
  const RankContext& rank = run.rank;
  constexpr double ticks_per_second = 1e9;
  std::vector<Index> largest{static_cast<Index>((Meter::now() - start) * ticks_per_second),
                             rank.device.peak_host_bytes(), rank.device.peak_device_bytes(), peak_resident_bytes()};
  const size_t first_phase = largest.size();
  std::vector<Index> bytes;
  for (size_t i = 0; i < phase_names.size(); ++i) {
    const Meter::Reading reading = rank.meter.reading(static_cast<Phase>(i));
    largest.push_back(static_cast<Index>(reading.seconds * ticks_per_second));
    bytes.push_back(reading.bytes);
  }
  std::set<const Source*> sources;
  Index decoded = 0;
  for (const Node& node : run.graph.nodes)
    decoded += node.source() != nullptr && sources.insert(node.source()).second ? node.source()->decoded_bytes() : 0;
  bytes.at(static_cast<size_t>(Phase::read)) += decoded;
  report.decoded_bytes = rank.comm.all_reduce(decoded, Combine::sum);
  rank.comm.all_reduce(largest, Combine::max);
  rank.comm.all_reduce(bytes, Combine::sum);
  report.seconds = static_cast<double>(largest[0]) / ticks_per_second;
  report.peak_host_bytes = largest[1];
  report.peak_device_bytes = largest[2];
  report.peak_resident_bytes = largest[3];
  for (size_t i = 0; i < bytes.size(); ++i)
    report.phases.at(i) = {static_cast<double>(largest[first_phase + i]) / ticks_per_second, bytes[i]};
}

}  // namespace slabflow
