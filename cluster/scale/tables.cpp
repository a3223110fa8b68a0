// A study as text, CSV and JSON.
#include "cluster/scale/study.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"

namespace slabflow::cluster {
namespace {

using Json = nlohmann::ordered_json;

/// What an allocation proposal asks for. A job without a loop has no time for a round.
Json costs_of(const Point& point) {
  return {
      {"nodes", point.median["nodes"].get<int>()},
      {"gpus", point.median["gpus"].get<int>()},
      {"node_hours", point.node_hours()},
      {"elements_per_second", point.elements_per_second()},
      {"seconds_per_round", point.rounds() > 0 ? Json(point.seconds / static_cast<double>(point.rounds())) : Json()},
      {"bytes_per_rank", point.bytes_per_rank()},
      {"predicted_seconds", point.predicted_seconds}};
}

}  // namespace

std::string as_table(const Study& study) {
  const bool weak = !study.weak_param.empty();
  std::vector<Words> times{{"ranks", "seconds", "spread", "speed-up", "efficiency"}};
  if (weak) times[0].insert(times[0].begin() + 1, study.weak_param);
  times[0].insert(times[0].end(), study_phases.begin(), study_phases.end());
  std::vector<Words> costs{{"ranks", "nodes", "GPUs", "node hours", "elements/s", "ms/round", "memory/rank",
                            "s by the model " + study.model}};
  for (const Point& point : study.points) {
    const auto [least, most] = std::ranges::minmax(point.runs);
    Words& row = times.emplace_back(Words{std::to_string(point.ranks), fmt::format("{:.3f}", point.seconds),
                                          fmt::format("{:.3f}", most - least), fmt::format("{:.2f}", point.speedup),
                                          fmt::format("{:.0f}%", 100 * point.efficiency)});
    if (weak) row.insert(row.begin() + 1, point.size);
    for (const double seconds : point.phases) row.push_back(fmt::format("{:.3f}", seconds));
    row.push_back(fmt::to_string(fmt::join(point.marks, ", ")));
    costs.push_back(
        {std::to_string(point.ranks), point.median["nodes"].dump(), point.median["gpus"].dump(),
         fmt::format("{:.3g}", point.node_hours()), fmt::format("{:.3g}", point.elements_per_second()),
         point.rounds() > 0 ? fmt::format("{:.4g}", 1e3 * point.seconds / static_cast<double>(point.rounds())) : "-",
         describe_bytes(point.bytes_per_rank()), fmt::format("{:.3f}", point.predicted_seconds)});
  }
  return table_of(times) + '\n' + table_of(costs);
}

// No cell holds a user's text.
std::string as_csv(const Study& study) {
  std::string text = fmt::format("ranks,size,seconds,least_seconds,most_seconds,speedup,efficiency,{},marks",
                                 fmt::join(study_phases, ","));
  const Json columns = costs_of(study.points[0]);
  for (const auto& cost : columns.items()) text += "," + cost.key();
  for (const Point& point : study.points) {
    text += fmt::format("\n{},{},{},{},{},{},{},{},{}", point.ranks, point.size, point.seconds,
                        std::ranges::min(point.runs), std::ranges::max(point.runs), point.speedup, point.efficiency,
                        fmt::join(point.phases, ","), fmt::join(point.marks, "; "));
    for (const Json& cost : costs_of(point)) text += "," + (cost.is_null() ? "" : cost.dump());
  }
  return text + '\n';
}

std::string as_json(const Study& study) {
  const bool weak = !study.weak_param.empty();
  const nlohmann::json& first = study.points[0].median;
  Json all{{"job", study.job},
           {"kind", weak ? "weak" : "strong"},
           {"version", version},
           {"date", first["date"]},
           {"hardware", first["hardware"]},
           {"backend", first["backend"]},
           {"threads", first["threads"]},
           {"model", study.model},
           {"differences", study.differences}};
  if (weak) all["param"] = study.weak_param;
  for (const Point& point : study.points) {
    Json own{{"ranks", point.ranks},     {"seconds", point.seconds},       {"runs", point.runs},
             {"speedup", point.speedup}, {"efficiency", point.efficiency}, {"marks", point.marks}};
    if (weak) own["size"] = Json::parse(point.size);
    for (size_t i = 0; i < study_phases.size(); ++i) own["phases"][study_phases.at(i)] = point.phases.at(i);
    own.update(costs_of(point));
    own["version"] = version;
    for (const char* key : {"date", "hardware", "threads", "rounds", "peak_bytes", "kept"})
      own[key] = point.median[key];
    own["params"] = own["shapes"] = Json::object();
    for (const auto& [name, text] : point.params) {
      const Json number = Json::parse(text, nullptr, false);
      own["params"][name] = number.is_number() || number.is_array() ? number : Json(text);
    }
    for (const auto& [name, shape] : point.shapes) own["shapes"][name] = std::vector<Index>(shape.begin(), shape.end());
    all["points"].push_back(own);
  }
  return all.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace slabflow::cluster
