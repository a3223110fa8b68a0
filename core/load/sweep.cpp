// The variants of a sweep become one graph, in which a step that is the same in several of them stands once.
#include "core/load/loader.hpp"

namespace slabflow {
namespace {

std::map<std::string, const Tree*> entries_of(const Job& job) {
  std::map<std::string, const Tree*> entries;
  for (const Tree* section : {&job.params, &job.inputs, &job.steps}) {
    for (const Tree& entry : section->items) entries[entry.key] = &entry;
  }
  return entries;
}

/// Maps each name to the entries that use it. A word that only looks like a name counts too, which at worst means that
/// a step is computed again.
std::multimap<std::string, std::string> users_among(const std::map<std::string, const Tree*>& entries) {
  std::multimap<std::string, std::string> users;
  for (const auto& [name, entry] : entries) {
    std::set<std::string> words;
    entry->collect_words(words);
    for (const std::string& word : words) users.emplace(word, name);
  }
  return users;
}

/// Adds one point's arrays and steps to a file that compares all points.
void add_panel(Output::Request& sheet, Output::Request own) {
  for (SavedArray& array : own.spec.arrays) array.name.insert(0, own.spec.point.prefix());
  for (SavedStep& step : own.spec.steps) step.name.insert(0, own.spec.point.prefix());
  const auto append = [](auto& all, const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  append(sheet.spec.arrays, own.spec.arrays);
  append(sheet.spec.steps, own.spec.steps);
  const auto of_steps = own.stated.begin() + std::ssize(own.arrays);
  sheet.stated.insert(sheet.stated.begin() + std::ssize(sheet.arrays), own.stated.begin(), of_steps);
  sheet.stated.insert(sheet.stated.end(), of_steps, own.stated.end());
  append(sheet.arrays, own.arrays);
  append(sheet.steps, own.steps);
  sheet.spec.compared.push_back(own.spec.point);
  sheet.spec.compared_options.push_back(own.spec.options);
}

}  // namespace

SharedSteps::SharedSteps(const std::vector<Job>& variants) {
  const std::map<std::string, const Tree*> first = entries_of(variants[0]);
  for (const Job& variant : variants) {
    const std::map<std::string, const Tree*> entries = entries_of(variant);
    const std::multimap<std::string, std::string> users = users_among(entries);
    for (const auto& [changed, entry] : entries) {
      const uint64_t hash = entry->hash(0);
      if (hash == first.at(changed)->hash(0)) continue;
      std::set<std::string> reached{changed};
      for (std::vector<std::string> waiting{changed}; !waiting.empty();) {
        const auto [begin, end] = users.equal_range(waiting.back());
        differences_[&variant][waiting.back()] += hash;
        waiting.pop_back();
        for (auto use = begin; use != end; ++use) {
          if (reached.insert(use->second).second) waiting.push_back(use->second);
        }
      }
      varying_.merge(reached);
    }
  }
}

std::optional<Results>& SharedSteps::results_of(const Job& variant, const std::string& name) {
  return results_[{name, differences_[&variant][name]}];
}

void load_sweep(const Job& sweep, const GraphContext& context, GraphBuilder& graph) {
  SharedSteps shared(sweep.variants);
  std::vector<Output::Request> sheets(sweep.outputs.items.size());
  Output::Request table;
  table.spec.path = sweep.sweep_folder / "sweep.csv";
  table.spec.where = {"--sweep"};
  for (const Job& variant : sweep.variants) {
    JobLoader loader(variant, context, graph, &shared);
    std::vector<Output::Request> requests;
    try {
      requests = loader.load();
    } catch (const UserError& mistake) {
      const std::string prefix = variant.point.prefix();
      throw UserError(fmt::format("{} (for {})", mistake.what(), prefix.substr(0, prefix.size() - 1)));
    }
    for (size_t i = 0; i < requests.size(); ++i) {
      if (!context.formats.makes_sheets(requests[i].spec.path)) continue;
      if (sheets[i].arrays.empty()) sheets[i].spec.path = sweep.sweep_folder / requests[i].spec.path.filename();
      sheets[i].spec.where = requests[i].spec.where;
      add_panel(sheets[i], std::move(requests[i]));
    }
    table.spec.compared.push_back(variant.point);
    for (const auto& [name, id] : loader.scalars()) {
      table.spec.arrays.push_back({name, SLABFLOW_BOOL, {}});
      table.arrays.push_back(id);
      table.stated.emplace_back();
    }
  }
  sheets.push_back(std::move(table));
  for (Output::Request& request : sheets) {
    if (!request.arrays.empty()) graph.add_output(std::move(request));
  }
}

}  // namespace slabflow
