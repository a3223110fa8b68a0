#include "cluster/scale/study.hpp"

#include <nlohmann/json.hpp>

#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

using Json = nlohmann::json;

Json run_once(const Launcher& launcher, int ranks, const Words& command, const std::filesystem::path& outputs) {
  const Finished run = launcher.run(ranks, command);
  std::error_code ignored;
  std::filesystem::remove_all(outputs, ignored);
  // A launcher may have printed something of its own.
  const size_t start = std::min(run.output.find("{\"results\""), run.output.size());
  Json report = Json::parse(run.output.substr(start, run.output.find('\n', start) - start), nullptr, false);
  if (run.status != 0 || !report.is_object())
    fail("the run on {} ended with status {}:\n{}", counted(ranks, "rank"), run.status, trimmed(run.errors));
  if (report["ranks"] != ranks)
    fail("{} were started, but each ran alone: the launcher is not that of slabflow's MPI", counted(ranks, "rank"));
  return report;
}

double seconds_of(const Json& report) { return report["seconds"]["total"]; }

/// The names of the scalars and saved arrays that differ.
Words differences_between(const Json& first, const Json& other) {
  Words names;
  for (const char* kind : {"results", "checksums"}) {
    for (const auto& entry : first[kind].items()) {
      if (other[kind][entry.key()] != entry.value() && std::ranges::count(names, entry.key()) == 0)
        names.push_back(entry.key());
    }
  }
  return names;
}

void describe(Point& point, const Json& median, const Json& first) {
  point.seconds = seconds_of(median);
  for (size_t i = 0; i < phase_names.size(); ++i) point.phases.at(i) = median["seconds"][phase_names.at(i)];
  if (median["shared"]["gpus"]) point.marks.emplace_back("shared GPU");
  if (median["shared"]["cores"]) point.marks.emplace_back("shared cores");
  if (median["rounds"] != first["rounds"]) point.marks.emplace_back("other rounds");
}

}  // namespace

void Study::measure(const Launcher& launcher, const Words& command, int repeats, const std::filesystem::path& outputs,
                    const std::function<void(const Point&)>& on_point) {
  Json first;
  for (Point& point : points) {
    Words own = command;
    own.insert(own.end(), {"--json", "--quiet", "--checkpoint-every=0", "--output-dir", outputs});
    if (!weak_param.empty()) own.insert(own.end(), {"--set", weak_param + "=" + point.size});
    // The first run of all fills the caches of files and kernels.
    if (first.is_null()) first = run_once(launcher, point.ranks, own, outputs);
    std::vector<Json> reports;
    while (std::ssize(reports) < repeats)
      point.runs.push_back(seconds_of(reports.emplace_back(run_once(launcher, point.ranks, own, outputs))));
    std::ranges::sort(reports, {}, seconds_of);
    describe(point, reports[(repeats - 1) / 2], first);

    for (const Json& report : reports) {
      const Words names = differences_between(weak_param.empty() ? first : reports[0], report);
      if (names.empty()) continue;
      point.marks.emplace_back("other bits");
      differences.push_back(
          fmt::format("on {}, these differ: {}", counted(point.ranks, "rank"), fmt::join(names, ", ")));
      break;
    }
    const double growth = static_cast<double>(point.ranks) / points[0].ranks;
    point.speedup = points[0].seconds / point.seconds * (weak_param.empty() ? 1 : growth);
    point.efficiency = point.speedup / growth;
    on_point(point);
  }
  backend = first["backend"];
  threads = first["threads"];
}

}  // namespace slabflow::cluster
