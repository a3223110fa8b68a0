// The operations that plugins offer.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "slabflow/plugin.hpp"

namespace slabflow {

struct LoadedPlugin {
  std::string name;
  std::string title;  ///< the heading of its operations in the reference
  std::filesystem::path path;
  std::vector<std::string> operations;
  /// A bundled plugin comes with slabflow, but is treated like a user's. A user's plugin of the same name replaces it.
  bool is_bundled = false;
};

/// Plugins stay loaded until the process ends. Their tables are copied into this release's structs, which last as long
/// as the registry.
class Registry {
 public:
  /// Loads slabflow's own plugins, whose operations have bare names, the bundled ones, and those in
  /// SLABFLOW_PLUGIN_PATH.
  explicit Registry(const std::filesystem::path& built_in_folder);

  /// Loads an outside plugin. A bare file name is also looked for in SLABFLOW_PLUGIN_PATH. Throws UserError.
  void load(const std::filesystem::path& path);
  /// Adds the operations of a plugin that is part of the calling program, and lasts as long as that.
  void adopt(const slabflow_plugin& plugin) { add(plugin, {}, false); }

  /// Finds an operation by its name or alias, and gives null if there is none.
  const slabflow_operation* find(const std::string& name) const;
  /// A private operation serves only in the steps that others expand into. Users' plugins have none.
  bool is_private(const std::string& name) const;
  /// Gives the names and aliases of all public operations, sorted.
  std::vector<std::string> names() const;
  const std::vector<LoadedPlugin>& plugins() const { return plugins_; }

 private:
  void open(const std::filesystem::path& path, bool built_in);
  LoadedPlugin add(const slabflow_plugin& plugin, const std::filesystem::path& path, bool built_in);

  std::map<std::string, std::shared_ptr<const slabflow_operation>> operations_;
  std::vector<LoadedPlugin> plugins_;
};

/// Gives an operation's options. For a window in the registry, the last two are `mode` and `cval`.
std::vector<const slabflow_option*> options_of(const slabflow_operation& operation);

/// Throws UserError, without a place, unless the operation takes this many inputs.
void check_input_count(const std::string& name, const slabflow_operation& operation, Index given);

}  // namespace slabflow
