#pragma once

#include <filesystem>

namespace slabflow::test {

/// The plugins of the build that this program belongs to.
inline std::filesystem::path plugin_folder() {
  return std::filesystem::canonical("/proc/self/exe").parent_path() / "../lib/slabflow/plugins";
}

}  // namespace slabflow::test
