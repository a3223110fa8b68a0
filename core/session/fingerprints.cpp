#include "core/session/fingerprints.hpp"

#include <set>
#include "core/base/hash.hpp"

namespace slabflow {

uint64_t fingerprint_of(const Job& job) {
  uint64_t hash = 0;
  const auto sections = {&job.inputs, &job.steps, &job.outputs, &job.params};
  std::set<std::string> words;
  for (const Tree* section : sections) section->collect_words(words);
  for (const Tree* section : sections) {
    for (const Tree& entry : section->items) {
      // Where a param stood as ${name}, its text counts already.
      if (section != &job.params || words.contains(entry.key)) hash = entry.hash(hash);
    }
  }
  for (const Job& variant : job.variants) hash = hash_of(variant.point.prefix(), hash + fingerprint_of(variant));
  return hash;
}

WatchedFiles::WatchedFiles(const Graph& graph, const Registry& registry) {
  const auto watch = [&](const std::string& owner, const std::filesystem::path& path, bool may_grow = false) {
    files_.push_back({owner, path, fingerprint_of(path), may_grow});
  };
  for (const Node& node : graph.nodes) {
    if (!node.kind.is<Node::FileInput>()) continue;
    const std::vector<std::filesystem::path>& paths = node.source()->info().files;
    for (const std::filesystem::path& path : std::set(paths.begin(), paths.end()))
      watch(fmt::format("the input '{}'", node.label), path, node.source()->info().may_grow);
  }
  for (const Output& output : graph.outputs) {
    for (const std::filesystem::path& file : output.spec.files_read) watch("the file " + file.string(), file);
  }
  for (const LoadedPlugin& plugin : registry.plugins()) {
    const auto is_from_it = [&](const Node& node) {
      return node.invocation() != nullptr && node.invocation()->name.starts_with(plugin.name + ".");
    };
    if (std::ranges::any_of(graph.nodes, is_from_it)) watch("the plugin " + plugin.name, plugin.path);
  }
}

std::map<std::string, uint64_t> WatchedFiles::fingerprints() const {
  std::map<std::string, uint64_t> by_owner;
  for (const Watched& file : files_)
    by_owner[file.owner] = hash_of(file.path.filename().string(), by_owner[file.owner] + file.fingerprint);
  return by_owner;
}

std::vector<std::filesystem::path> WatchedFiles::paths() const {
  std::vector<std::filesystem::path> paths;
  for (const Watched& file : files_) paths.push_back(file.path);
  return paths;
}

void WatchedFiles::check() const {
  for (const Watched& file : files_) {
    if (!file.may_grow && fingerprint_of(file.path) != file.fingerprint)
      fail("{} ({}) has changed during the run", file.path.string(), file.owner);
  }
}

}  // namespace slabflow
