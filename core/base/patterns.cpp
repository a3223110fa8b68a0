#include "core/base/patterns.hpp"

#include <glob.h>

#include <filesystem>
#include <memory>
#include <span>

#include "core/base/error.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;

/// Folders that exist under their own names mean themselves, even with brackets in those.
std::string with_folders_escaped(const std::string& pattern) {
  size_t literal = 0;
  std::error_code unreadable;
  for (size_t slash = pattern.find('/', 1);
       slash != std::string::npos && fs::is_directory(pattern.substr(0, slash), unreadable);
       slash = pattern.find('/', slash + 1))
    literal = slash;
  std::string escaped;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\' || (i < literal && std::string_view("*?[").find(pattern[i]) != std::string::npos))
      escaped += '\\';
    escaped += pattern[i];
  }
  return escaped;
}

}  // namespace

bool is_pattern(const std::string& name) {
  std::error_code unreadable;
  return name.find_first_of("*?[") != std::string::npos && !fs::exists(name, unreadable);
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, &globfree);
  glob(with_folders_escaped(pattern).c_str(), GLOB_NOSORT | GLOB_MARK, nullptr, &found);
  std::vector<std::string> files;
  for (std::string name : std::span(found.gl_pathv, found.gl_pathc)) {
    // Of folders, only Zarr stores hold arrays.
    if (name.ends_with(".zarr/")) name.pop_back();
    if (!name.ends_with('/')) files.push_back(std::move(name));
  }
  if (files.empty()) refuse({}, "no file matches {}", pattern);
  return files;
}

}  // namespace slabflow
