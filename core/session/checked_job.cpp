#include "core/session/checked_job.hpp"

#include "core/publish/outputs.hpp"

namespace slabflow {

std::shared_ptr<Source> CheckedJob::OpenSources::open(const InputAddress& address, const Team& team) const {
  std::shared_ptr<Source>& source = open_[address];
  if (!source) source = opener_.open(address, team);
  return source;
}

CheckedJob::CheckedJob(Job job, const std::filesystem::path& built_in_plugins, const Formats& formats, const Team& team)
    : job_(std::move(job)), formats_(formats), registry_(built_in_plugins), sources_(formats) {
  for (const Tree& plugin : job_.plugins) at_location(plugin.where, [&] { registry_.load(plugin.text); });
  graph_ = build_graph(job_, {registry_, sources_, formats_, team});
  if (team.is_first()) files_ = WatchedFiles(graph_, registry_);
}

Graph CheckedJob::rebuild(const FoundLengths& found) const {
  return build_graph(job_, {registry_, sources_, formats_, Team()}, found);
}

Plan CheckedJob::plan(const Resources& resources, std::vector<NodeId> pinned) const {
  return at_location({job_.file}, [&] { return make_plan(graph_, resources, std::move(pinned)); });
}

std::vector<std::string> CheckedJob::existing_outputs() const {
  std::vector<std::filesystem::path> inputs = files_.paths();
  inputs.emplace_back(job_.file);
  return check_output_paths(graph_.output_specs(), inputs);
}

}  // namespace slabflow
