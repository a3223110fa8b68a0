// A study as text, CSV and JSON.
#include <nlohmann/json.hpp>

#include "cluster/scale/study.hpp"
#include "core/base/text.hpp"

namespace slabflow::cluster {

std::string as_table(const Study& study) {
  const bool weak = !study.weak_param.empty();
  std::vector<Words> rows{{"ranks", "seconds", "spread", "speed-up", "efficiency"}};
  if (weak) rows[0].insert(rows[0].begin() + 1, study.weak_param);
  rows[0].insert(rows[0].end(), study_phases.begin(), study_phases.end());
  for (const Point& point : study.points) {
    const auto [least, most] = std::ranges::minmax(point.runs);
    Words& row = rows.emplace_back(Words{std::to_string(point.ranks), fmt::format("{:.3f}", point.seconds),
                                         fmt::format("{:.3f}", most - least), fmt::format("{:.2f}", point.speedup),
                                         fmt::format("{:.0f}%", 100 * point.efficiency)});
    if (weak) row.insert(row.begin() + 1, point.size);
    for (const double seconds : point.phases) row.push_back(fmt::format("{:.3f}", seconds));
    row.push_back(fmt::to_string(fmt::join(point.marks, ", ")));
  }
  return table_of(rows);
}

// No cell holds a user's text.
std::string as_csv(const Study& study) {
  std::string text = fmt::format("ranks,size,seconds,least_seconds,most_seconds,speedup,efficiency,{},marks\n",
                                 fmt::join(study_phases, ","));
  for (const Point& point : study.points) {
    text += fmt::format("{},{},{},{},{},{},{},{},{}\n", point.ranks, point.size, point.seconds,
                        std::ranges::min(point.runs), std::ranges::max(point.runs), point.speedup, point.efficiency,
                        fmt::join(point.phases, ","), fmt::join(point.marks, "; "));
  }
  return text;
}

std::string as_json(const Study& study) {
  using Json = nlohmann::ordered_json;
  const bool weak = !study.weak_param.empty();
  Json all{{"job", study.job},
           {"kind", weak ? "weak" : "strong"},
           {"backend", study.backend},
           {"threads", study.threads},
           {"differences", study.differences}};
  if (weak) all["param"] = study.weak_param;
  for (const Point& point : study.points) {
    Json own{{"ranks", point.ranks},     {"seconds", point.seconds},       {"runs", point.runs},
             {"speedup", point.speedup}, {"efficiency", point.efficiency}, {"marks", point.marks}};
    if (weak) own["size"] = Json::parse(point.size);
    for (size_t i = 0; i < study_phases.size(); ++i) own["phases"][study_phases.at(i)] = point.phases.at(i);
    all["points"].push_back(own);
  }
  return all.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace slabflow::cluster
