// A study as three charts side by side: its time, its efficiency, and the time of each phase.
#include "cluster/scale/study.hpp"
#include "core/base/text.hpp"
#include "core/chart/chart.hpp"

namespace slabflow::cluster {
namespace {

using chart::Series;
using enum Series::Style;

constexpr const char* guide_colour = "#888888";

Series series_of(const Study& study, Series series, const std::function<double(const Point&)>& value) {
  for (const Point& point : study.points)
    series.points.push_back({static_cast<double>(point.ranks), value(point), {}, !point.marks.empty()});
  return series;
}

std::string charts_of(const Study& study) {
  chart::Axis ranks{"ranks", true};
  for (const Point& point : study.points) ranks.ticks.push_back(point.ranks);
  const Point& first = study.points[0];
  const auto ideal = [&](const Point& point) {
    return first.seconds * (study.weak_param.empty() ? static_cast<double>(first.ranks) / point.ranks : 1);
  };
  chart::Chart time{"Time",
                    ranks,
                    {"seconds", true},
                    {series_of(study, {"ideal", guide_colour, dashes}, ideal),
                     series_of(study, {"predicted by the model " + study.model, chart::colours[1], dashes},
                               &Point::predicted_seconds),
                     series_of(study, {"measured, with the least and the most of the repeats", chart::colours[0], dots},
                               &Point::seconds)}};
  for (size_t i = 0; const Point& point : study.points)
    time.series.back().points[i++].spread = {std::ranges::min(point.runs), std::ranges::max(point.runs)};

  const double best = std::ranges::max(study.points, {}, &Point::efficiency).efficiency;
  const chart::Chart efficiency{
      "Efficiency",
      ranks,
      {"%", false, std::pair(0.0, 105 * best)},
      {series_of(study, {"", guide_colour, dashes}, [](const Point& /*point*/) { return 100.0; }),
       series_of(study, {"", chart::colours[0], dots}, [](const Point& point) { return 100 * point.efficiency; })}};

  chart::Chart phases{"Phases, which overlap", ranks, {"seconds", true}};
  for (size_t i = 0; i < study_phases.size(); ++i)
    phases.series.push_back(series_of(study, {study_phases.at(i), chart::colours.at(i), dots},
                                      [i](const Point& point) { return point.phases.at(i); }));
  return time.drawn({90, 78, 280, 230}) + efficiency.drawn({470, 78, 280, 230}) + phases.drawn({850, 78, 280, 230});
}

}  // namespace

std::string as_svg(const Study& study) {
  std::map<std::string, std::vector<int>> marked;
  for (const Point& point : study.points) {
    for (const std::string& mark : point.marks) marked[mark].push_back(point.ranks);
  }
  std::string legend;
  for (const auto& [mark, ranks] : marked)
    legend += fmt::format("{}{} at {}", legend.empty() ? "Hollow points: " : "; ", mark, fmt::join(ranks, ", "));
  const nlohmann::json& first = study.points[0].median;
  const std::string title =
      fmt::format("{} scaling of {} on {}, {} a rank", study.weak_param.empty() ? "Strong" : "Weak", study.job,
                  first["hardware"][first["backend"] == "cuda" ? "gpu" : "cpu"].get<std::string>(),
                  counted(first["threads"], "thread"));
  return chart::document(
      1160, 450, chart::label(90, 30, title, R"(font-size="16")") + charts_of(study) + chart::label(90, 427, legend));
}

}  // namespace slabflow::cluster
