#include "core/session/checked_job.hpp"

#include "core/base/text.hpp"
#include "core/load/load.hpp"
#include "core/publish/outputs.hpp"

namespace slabflow {

std::shared_ptr<Source> CheckedJob::OpenSources::open(const InputAddress& address, const Team& team) const {
  const auto known = std::ranges::find_if(open_, [&](const auto& entry) { return entry.first == address; });
  return known != open_.end() ? known->second : open_.emplace_back(address, opener_.open(address, team)).second;
}

CheckedJob::CheckedJob(Job job, Registry registry, const Formats& formats, const Team& team)
    : job_(std::move(job)), formats_(formats), registry_(std::move(registry)), sources_(formats) {
  for (const Tree& plugin : job_.plugins) at_location(plugin.where, [&] { registry_.load(plugin.text); });
  graph_ = load_graph(job_, {registry_, sources_, formats_, team});
  if (team.is_first()) files_ = WatchedFiles(graph_, registry_);
}

Plan CheckedJob::plan(const Resources& resources, std::vector<NodeId> pinned) const {
  if (graph_.outputs.empty() && graph_.scalars.empty() && graph_.delivered.empty())
    refuse({job_.file}, "the job would do nothing: it has no outputs, and no step gives a scalar");
  return at_location({job_.file}, [&] { return make_plan(graph_, resources, std::move(pinned)); });
}

std::vector<std::string> CheckedJob::existing_outputs() const {
  std::vector<std::filesystem::path> inputs = files_.paths();
  inputs.emplace_back(job_.file);
  return check_output_paths(graph_.output_specs(), inputs);
}

std::vector<std::string> CheckedJob::unused_steps(const Plan& plan) const {
  std::vector<std::string> warnings;
  for (const Tree& step : job_.steps.items) {
    const bool used = std::ranges::any_of(graph_.names, [&](const NamedNode& named) {
      return split(named.name, '.')[0] == step.key && plan.live[named.node];
    });
    if (!used)
      warnings.push_back(
          fmt::format("{}'{}' is neither saved nor used, so it will not run", step.key_where.prefix(), step.key));
  }
  return warnings;
}

}  // namespace slabflow
