#pragma once

#include <optional>

#include "core/base/file.hpp"

namespace slabflow {

/// The hidden folder of an unfinished output, held by one process at a time. A job's first also has its checkpoint.
class WorkFolder {
 public:
  /// Makes it if need be. Throws UserError if another process holds it; `owner` is what that would be writing.
  WorkFolder(std::filesystem::path path, const std::string& owner);
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  /// Removes it, unless it is to be kept. That is so at first if it holds what an earlier run left.
  ~WorkFolder();

  void keep(bool kept) { kept_ = kept; }
  /// Removes all files but these.
  void clear_but(const std::vector<std::string>& names) const;

  static constexpr const char* lock_name = "lock";
  static constexpr const char* record_name = "checkpoint";
  /// Whether a process holds the folder at this path.
  static bool is_held(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  std::optional<HeldFile> lock_;
  bool kept_ = false;
};

/// A hidden name beside a file.
std::filesystem::path hidden_beside(const std::filesystem::path& file, std::string_view ending);

}  // namespace slabflow
