#include "core/graph/registry.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <fstream>
#include <set>

#include "core/base/boundary.hpp"
#include "core/base/error.hpp"
#include "core/base/sized_struct.hpp"
#include "core/base/text.hpp"
#include "core/graph/select.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> shared_objects_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().extension() == ".so") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> search_path() {
  std::vector<std::string> folders = split(environment("SLABFLOW_PLUGIN_PATH").value_or(""), ':');
  std::erase(folders, "");
  return folders;
}

/// The loader would die of SIGBUS on a file that has not been copied or linked to its end.
void refuse_if_cut_short(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header{};
  if (!file.read(reinterpret_cast<char*>(&header), sizeof(header)) || std::memcmp(&header, ELFMAG, SELFMAG) != 0)
    return;
  if (header.e_ident[EI_CLASS] == ELFCLASS64 &&
      fs::file_size(path) < header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize)
    refuse({}, "the plugin {} is cut short; copy or build it again", path.string());
}

slabflow_plugin enter(const fs::path& path) {
  refuse_if_cut_short(path);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string cause = dlerror();
    refuse({}, "cannot load the plugin {}", cause.starts_with(path.string()) ? cause : path.string() + ": " + cause);
  }
  const auto entry = reinterpret_cast<decltype(&slabflow_plugin_entry)>(dlsym(library, "slabflow_plugin_entry"));
  if (entry == nullptr) refuse({}, "{} is not a slabflow plugin: it has no slabflow_plugin_entry", path.string());
  const slabflow_plugin* plugin = nullptr;
  try {
    plugin = entry();
  } catch (...) {
    refuse({}, "the plugin {} failed to start: {}", path.string(), describe_thrown());
  }
  if (plugin == nullptr) refuse({}, "the plugin {} gave no table of operations", path.string());
  if (plugin->abi_version != SLABFLOW_ABI_VERSION) {
    refuse({},
           "the plugin {} was built for ABI version {}, but this slabflow has version {}; build the plugin again with "
           "this slabflow's headers",
           path.string(), plugin->abi_version, SLABFLOW_ABI_VERSION);
  }
  if (!has_required_members(plugin) || plugin->name == nullptr || !is_identifier(plugin->name)) {
    refuse({}, "the plugin {} has no valid name", path.string());
  }
  return widened(plugin);
}

constexpr slabflow_option unlimited_option{
    0, nullptr, SLABFLOW_OPTION_REAL, 0, nullptr, -HUGE_VAL, HUGE_VAL, nullptr, nullptr, nullptr};

/// An operation's table with all its options, among them those that the runtime gives a window.
class OperationTable : public slabflow_operation {
 public:
  OperationTable(const slabflow_operation* given, const fs::path& path)
      : slabflow_operation(has_required_members(given) ? widened(given) : slabflow_operation{}) {
    if (name == nullptr || !is_identifier(name) || prepare == nullptr || release == nullptr ||
        (run_cpu == nullptr && pattern != SLABFLOW_EXPANDED && pattern != SLABFLOW_WINDOW) || min_inputs < 1)
      refuse({}, "an operation of the plugin {} lacks a name, an input, prepare, release or run_cpu", path.string());
    for (const slabflow_option* option : options_of(*this)) {
      constexpr size_t first_release_bytes = offsetof(slabflow_option, help) + sizeof(option->help);
      own_.push_back(option != nullptr ? widened(option, unlimited_option, first_release_bytes) : unlimited_option);
    }
    if (pattern == SLABFLOW_WINDOW) add_boundary_options();
    check_options(path);
    for (const slabflow_option& option : own_) list_.push_back(&option);
    options = list_.data();
    option_count = static_cast<int32_t>(list_.size());
  }

 private:
  /// An operation may list `mode` itself as a choice without choices, to give it another default and help.
  void add_boundary_options() {
    slabflow_option mode{sizeof(mode),
                         "mode",
                         SLABFLOW_OPTION_CHOICE,
                         SLABFLOW_OPTION_PER_AXIS | SLABFLOW_OPTION_PER_END,
                         "reflect",
                         -HUGE_VAL,
                         HUGE_VAL,
                         mode_names,
                         "How the array is extended beyond its edges.",
                         nullptr};
    const auto listed = std::ranges::find_if(own_, [&](const slabflow_option& option) {
      return option.name != nullptr && option.name == std::string_view(mode.name) && option.kind == mode.kind &&
             option.choices == nullptr;
    });
    if (listed != own_.end()) {
      mode.default_text = listed->default_text;
      mode.help = listed->help;
      own_.erase(listed);
    }
    own_.push_back(mode);
    own_.push_back({sizeof(mode), "cval", SLABFLOW_OPTION_REAL, SLABFLOW_OPTION_LATE | SLABFLOW_OPTION_PER_END, "0",
                    -HUGE_VAL, HUGE_VAL, nullptr, "The value beyond the edges when mode is constant.", nullptr});
  }

  void check_options(const fs::path& path) const {
    std::set<std::string> names{"op", "input", "dtype"};
    const auto require = [&](bool holds, const std::string& fault) {
      if (!holds) refuse({}, "an option of {} in the plugin {} {}", name, path.string(), fault);
    };
    for (const slabflow_option& option : own_) {
      require(option.name != nullptr, "has no name");
      require(names.insert(option.name).second,
              fmt::format("is called '{}', which is taken by another option or by op, input or dtype", option.name));
      require(static_cast<unsigned>(option.kind) <= SLABFLOW_OPTION_TEXT, "is of an unknown kind");
      require(option.kind != SLABFLOW_OPTION_CHOICE || option.choices != nullptr, "is a choice with no choices");
    }
  }

  std::vector<slabflow_option> own_;
  std::vector<const slabflow_option*> list_;
};

}  // namespace

Registry::Registry(const fs::path& built_in_folder) {
  for (const fs::path& path : shared_objects_in(built_in_folder)) open(path, true);
  if (plugins_.empty()) fail("slabflow's own plugins are missing from {}", built_in_folder.string());
  add(*core_operations(), {}, true);
  for (const fs::path& path : shared_objects_in(built_in_folder / "bundled")) {
    open(path, false);
    plugins_.back().is_bundled = true;
    std::erase_if(plugins_.back().operations, [&](const std::string& name) { return is_private(name); });
  }
  for (const std::string& folder : search_path()) {
    for (const fs::path& path : shared_objects_in(folder)) open(path, false);
  }
}

void Registry::load(const fs::path& path) {
  std::vector<fs::path> candidates{path};
  for (const std::string& folder : search_path()) {
    if (!path.has_parent_path()) candidates.push_back(folder / path);
  }
  for (const fs::path& candidate : candidates) {
    if (std::error_code unreadable; fs::exists(candidate, unreadable)) return open(candidate, false);
  }
  refuse({}, "the plugin {} does not exist", path.string());
}

void Registry::open(const fs::path& path, bool built_in) {
  const fs::path real_path = fs::weakly_canonical(fs::absolute(path));
  if (std::ranges::count(plugins_, real_path, &LoadedPlugin::path) > 0) return;
  const slabflow_plugin plugin = enter(real_path);
  const auto is_replaced = [&](const LoadedPlugin& other) { return other.is_bundled && other.name == plugin.name; };
  if (std::erase_if(plugins_, is_replaced) > 0)
    std::erase_if(operations_, [&](const auto& entry) { return entry.first.starts_with(joined(plugin.name, ".")); });
  plugins_.push_back(add(plugin, path, built_in));
  plugins_.back().path = real_path;
}

LoadedPlugin Registry::add(const slabflow_plugin& plugin, const fs::path& path, bool built_in) {
  LoadedPlugin loaded{plugin.name, plugin.title != nullptr ? plugin.title : plugin.name, path, {}};
  const std::string prefix = built_in ? "" : loaded.name + ".";
  for (const slabflow_operation* given : std::span(plugin.operations, plugin.operation_count)) {
    const auto operation = std::make_shared<const OperationTable>(given, path);
    if (!is_private(prefix + operation->name)) loaded.operations.push_back(prefix + operation->name);
    for (const char* name : {operation->name, operation->alias}) {
      if (name != nullptr && !operations_.emplace(prefix + name, operation).second) {
        const auto owner = std::ranges::find(plugins_, loaded.name, &LoadedPlugin::name);
        refuse({}, "the plugin {} offers '{}{}' {}", path.string(), prefix, name,
               owner == plugins_.end() ? "twice" : "as " + owner->path.string() + " does");
      }
    }
  }
  return loaded;
}

bool Registry::is_private(const std::string& name) const {
  return std::ranges::any_of(
             plugins_,
             [&](const LoadedPlugin& plugin) { return plugin.is_bundled && name.starts_with(plugin.name + "._"); }) ||
         (name.starts_with("_") && name.find('.') == std::string::npos);
}

const slabflow_operation* Registry::find(const std::string& name) const {
  const auto found = operations_.find(name);
  return found == operations_.end() ? nullptr : found->second.get();
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> names;
  names.reserve(operations_.size());
  for (const auto& entry : operations_) {
    if (!is_private(entry.first)) names.push_back(entry.first);
  }
  return names;
}

std::vector<const slabflow_option*> options_of(const slabflow_operation& operation) {
  return {operation.options, operation.options + operation.option_count};
}

void check_input_count(const std::string& name, const slabflow_operation& operation, Index given) {
  if (given >= operation.min_inputs && given <= operation.max_inputs) return;
  const bool few = given < operation.min_inputs;
  refuse({}, "{} takes {}{}, not {}", name,
         operation.min_inputs == operation.max_inputs ? "" : (few ? "at least " : "at most "),
         counted(few ? operation.min_inputs : operation.max_inputs, "input"), given);
}

}  // namespace slabflow
