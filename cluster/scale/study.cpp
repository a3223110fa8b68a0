#include "cluster/scale/study.hpp"

#include "cluster/scale/trial.hpp"
#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

double seconds_of(const nlohmann::json& report) { return report["seconds"]["total"]; }

void describe(Point& point, const nlohmann::json& median, const nlohmann::json& first) {
  point.seconds = seconds_of(median);
  for (size_t i = 0; i < study_phases.size(); ++i) point.phases.at(i) = median["seconds"][study_phases.at(i)];
  point.phases.front() += median["seconds"].value("reload", 0.0);
  point.phases.back() += median["seconds"].value("spill", 0.0);
  if (median["shared"]["gpus"]) point.marks.emplace_back("shared GPU");
  if (median["shared"]["cores"]) point.marks.emplace_back("shared cores");
  if (median["rounds"] != first["rounds"]) point.marks.emplace_back("other rounds");
}

}  // namespace

void Study::measure(const Launcher& launcher, const Words& command, int repeats, const std::filesystem::path& outputs,
                    const std::function<void(const Point&)>& on_point) {
  nlohmann::json first;
  for (Point& point : points) {
    Words own = command;
    if (!weak_param.empty()) own.insert(own.end(), {"--set", weak_param + "=" + point.size});
    // The first run of all fills the caches of files and kernels.
    if (first.is_null()) first = run_trial(launcher, point.ranks, own, outputs);
    std::vector<nlohmann::json> reports;
    while (std::ssize(reports) < repeats)
      point.runs.push_back(seconds_of(reports.emplace_back(run_trial(launcher, point.ranks, own, outputs))));
    std::ranges::sort(reports, {}, seconds_of);
    describe(point, reports[(repeats - 1) / 2], first);

    for (const nlohmann::json& report : reports) {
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
