// The operations that plugins offer.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "slabflow/plugin.hpp"

namespace slabflow {

struct LoadedPlugin {
  std::string name;
  std::filesystem::path path;
  std::vector<std::string> operations;
};

/// Plugins stay loaded until the process ends, so their tables never dangle.
class Registry {
 public:
  /// Loads slabflow's own plugins, whose operations have bare names, and then those in SLABFLOW_PLUGIN_PATH.
  explicit Registry(const std::filesystem::path& built_in_folder);

  /// Loads an outside plugin. A bare file name is also looked for in SLABFLOW_PLUGIN_PATH. Throws UserError.
  void load(const std::filesystem::path& path);

  /// By name or alias; null if there is none.
  const slabflow_operation* find(const std::string& name) const;
  /// With aliases, sorted.
  std::vector<std::string> names() const;
  const std::vector<LoadedPlugin>& plugins() const { return plugins_; }

 private:
  void open(const std::filesystem::path& path, bool built_in);

  std::map<std::string, const slabflow_operation*> operations_;
  std::vector<LoadedPlugin> plugins_;
};

/// The operation's own options, and for a window `mode` and `cval`.
std::vector<const slabflow_option*> options_of(const slabflow_operation& operation);

}  // namespace slabflow
