#include "cluster/scale/study.hpp"

#include <fmt/chrono.h>

#include "cluster/scale/trial.hpp"
#include "core/base/text.hpp"

namespace slabflow::cluster {
namespace {

double seconds_of(const nlohmann::json& report) { return report["seconds"]["total"]; }

void describe(Point& point, const nlohmann::json& first) {
  const nlohmann::json& median = point.median;
  point.seconds = seconds_of(median);
  for (size_t i = 0; i < study_phases.size(); ++i) point.phases.at(i) = median["seconds"][study_phases.at(i)];
  point.phases.front() += median["seconds"].value("reload", 0.0);
  point.phases.back() += median["seconds"].value("spill", 0.0);
  if (point.predicted_rounds > 0)
    point.predicted_seconds *= std::min(median["rounds"].get<double>() / point.predicted_rounds, 1.0);
  if (median["shared"]["gpus"]) point.marks.emplace_back("shared GPU");
  if (median["shared"]["cores"]) point.marks.emplace_back("shared cores");
  if (median["rounds"] != first["rounds"]) point.marks.emplace_back("other rounds");
  // More ranks may need further arrays in memory, which is no reason for a mark.
  const auto away_from_memory = [](const nlohmann::json& report) {
    Words kept = report["kept"];
    std::erase_if(kept, [](const std::string& array) { return array.ends_with(" in memory"); });
    return kept;
  };
  if (away_from_memory(median) != away_from_memory(first)) point.marks.emplace_back("other places");
}

double work_of_a_rank(const Point& point) { return point.elements / point.ranks; }

bool has_other_work(const Point& point, const Point& first) {
  return std::abs(work_of_a_rank(point) - work_of_a_rank(first)) > 0.1 * work_of_a_rank(first);
}

}  // namespace

void Study::measure(Point& point, const Launcher& launcher, Words command, int repeats, bool warms_up,
                    const std::filesystem::path& outputs) const {
  if (!weak_param.empty()) command.insert(command.end(), {"--set", weak_param + "=" + point.size});
  if (warms_up) run_trial(launcher, point.ranks, command, outputs);
  while (std::ssize(point.reports) < repeats) {
    point.reports.push_back(run_trial(launcher, point.ranks, command, outputs));
    point.reports.back()["date"] = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)));
  }
}

void Study::evaluate() {
  for (Point& point : points) {
    for (const nlohmann::json& report : point.reports) point.runs.push_back(seconds_of(report));
    std::ranges::sort(point.reports, {}, seconds_of);
    point.median = point.reports[(point.reports.size() - 1) / 2];
    describe(point, points[0].median);
    if (!weak_param.empty() && has_other_work(point, points[0])) point.marks.emplace_back("other work");
    for (const nlohmann::json& report : point.reports) {
      const Words names = differences_between((weak_param.empty() ? points[0] : point).median, report);
      if (names.empty()) continue;
      point.marks.emplace_back("other bits");
      differences.push_back(
          fmt::format("on {}, these differ: {}", counted(point.ranks, "rank"), fmt::join(names, ", ")));
      break;
    }
    const double growth = static_cast<double>(point.ranks) / points[0].ranks;
    point.speedup = points[0].seconds / point.seconds * (weak_param.empty() ? 1 : growth);
    point.efficiency = point.speedup / growth;
  }
}

Words Study::warnings_of_uneven_work() const {
  Words warnings;
  for (const Point& point : points) {
    if (weak_param.empty() || !has_other_work(point, points[0])) continue;
    const double factor = work_of_a_rank(point) / work_of_a_rank(points[0]);
    warnings.push_back(
        fmt::format("on {}, each has {:.3g} times the work that it has on {}, so the efficiency means little. If {} is "
                    "the edge of a "
                    "square or a cube, give --weak '{}^2' or '{}^3'",
                    counted(point.ranks, "rank"), factor, points[0].ranks, weak_param, weak_param, weak_param));
  }
  return warnings;
}

}  // namespace slabflow::cluster
