#pragma once

#include <optional>

#include "core/base/file.hpp"

namespace slabflow {

/// The hidden folder of an unfinished output, held by one process at a time. The folder of a job's first output also
/// holds its checkpoint.
class WorkFolder {
 public:
  /// Makes the folder if need be, and locks it. Throws UserError if another process holds it, and names `owner` as what
  /// that process is writing.
  WorkFolder(std::filesystem::path path, const std::string& owner);
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  /// Removes the folder, unless it is to be kept. Until keep() says otherwise, it is kept if it held files of an
  /// earlier run.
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

/// Gives the path `.NAME.ENDING` beside the file NAME. A very long name is cut, and gets a hash.
std::filesystem::path hidden_beside(const std::filesystem::path& file, std::string_view ending);

}  // namespace slabflow
