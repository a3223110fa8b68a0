#include "core/job/trials.hpp"

#include <set>

#include "core/base/text.hpp"

namespace slabflow {
namespace {

constexpr size_t most_points = 1024;

std::vector<SweepPoint> points_of(const std::vector<std::string>& sweeps) {
  std::vector<SweepPoint> points(1);
  for (const std::string& sweep : sweeps) {
    const Location where{"--sweep " + excerpt(sweep)};
    const size_t equals = sweep.find('=');
    if (equals == std::string::npos)
      refuse(where, "give a param and its values as NAME=VALUE,VALUE, such as sigma=1,2,4");
    const std::string name(trimmed(sweep.substr(0, equals)));
    if (std::ranges::count(points[0], name, &SweepPoint::value_type::first) > 0)
      refuse(where, "'{}' is swept already; list all its values in one --sweep", name);
    const std::vector<std::string> values = at_location(where, [&] { return values_in(sweep.substr(equals + 1)); });
    if (points.size() * values.size() > most_points)
      refuse(where, "a sweep may have {} combinations of values at most; list fewer values", most_points);
    for (const SweepPoint& earlier : std::exchange(points, {})) {
      for (const std::string& value : values) points.emplace_back(earlier).emplace_back(name, value);
    }
  }
  return points;
}

Tree entry_of(const std::string& key, const std::string& text, const Location& where) {
  Tree entry = Tree::of_text(text, where);
  entry.key = key;
  entry.key_where = where;
  return entry;
}

}  // namespace

std::vector<std::string> values_in(const std::string& list) {
  std::vector<std::string> values(1);
  int depth = 0;
  for (const char c : list) {
    depth += (c == '[' || c == '(' ? 1 : 0) - (c == ']' || c == ')' ? 1 : 0);
    if (c == ',' && depth == 0) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  if (depth != 0) refuse({}, "the brackets in this list of values do not match");
  std::set<std::string> seen;
  for (std::string& value : values) {
    value = std::string(trimmed(value));
    if (value.empty()) refuse({}, "one of the values in this list is empty; look for a stray comma");
    if (!seen.insert(value).second) refuse({}, "this list has the value {} twice", excerpt(value));
  }
  return values;
}

Job sweep_of(const std::vector<std::string>& sweeps, const std::filesystem::path& folder,
             const std::function<Job(const std::vector<std::string>&)>& job_for) {
  std::vector<Job> variants;
  std::set<std::string> prefixes;
  for (const SweepPoint& point : points_of(sweeps)) {
    if (!prefixes.insert(point.prefix()).second)
      refuse({"--sweep"},
             "the results for two of the values would share the folder {}, which is named after them; sweep those "
             "values in separate runs",
             (folder / point.prefix()).string());
    std::vector<std::string> settings;
    for (const auto& [name, value] : point) settings.push_back(fmt::format("{}={}", name, value));
    Job& variant = variants.emplace_back(job_for(settings));
    variant.point = point;
    redirect_outputs(variant, folder / point.prefix());
    if (!std::ranges::equal(variant.plugins, variants[0].plugins, {}, &Tree::text, &Tree::text))
      refuse({"--sweep"},
             "the swept param changes the job's 'plugins', but all values of a sweep must use the same plugins");
  }
  Job sweep = variants[0];
  sweep.variants = std::move(variants);
  sweep.sweep_folder = folder;
  return sweep;
}

void make_preview(Job& job, const std::string& part) {
  const Location where{"--preview " + excerpt(part)};
  const std::string text(trimmed(part));
  const size_t bracket = text.find('[');
  const std::string step(trimmed(std::string_view(text).substr(0, bracket)));
  if (!std::ranges::all_of(split(step, '.'), is_identifier) || (bracket != std::string::npos && !text.ends_with(']')))
    refuse(where, "give the name of a step, such as smooth, or a step with a selection, such as smooth[100]");
  std::string shown = step;
  if (bracket != std::string::npos) {
    shown = split(step, '.')[0] + "_part";
    while (job.params.find(shown) != nullptr || job.inputs.find(shown) != nullptr || job.steps.find(shown) != nullptr)
      shown += '_';
    Tree selection = entry_of(shown, "", where);
    selection.kind = job.steps.kind = Tree::Kind::map;
    selection.items = {entry_of("op", "select", where), entry_of("input", step, where),
                       entry_of("select", text.substr(bracket + 1, text.size() - bracket - 2), where)};
    job.steps.items.push_back(std::move(selection));
  }
  job.outputs.items = {entry_of(step + ".preview.png", shown, where)};
  job.reports_scalars = false;
}

}  // namespace slabflow
