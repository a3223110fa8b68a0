#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "core/base/box.hpp"

namespace slabflow {

/// An open file. Any number of threads may read and write at once. Errors name the file and the system's reason.
class File {
 public:
  /// `flags` are those of open(2). Errors call the file `label`, or by its path.
  File(const std::filesystem::path& path, int flags, std::string label = {});

  /// A file in `folder` that has no name, so that it vanishes with the process however that ends.
  static File scratch(const std::filesystem::path& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& label() const { return label_; }
  Index size() const;
  void read(std::byte* to, Index bytes, Index offset) const;
  /// The first bytes, or all if there are fewer.
  std::string head(Index bytes) const;
  void write(const std::byte* from, Index bytes, Index offset) const;
  void resize(Index bytes) const;
  /// Claims the disk space now where the file system can, so that a full disk is found early.
  void reserve(Index offset, Index bytes) const;
  /// Has the disk begin on these bytes, so that sync() finds little left to do.
  void start_sync(Index offset, Index bytes) const;
  void sync() const;
  /// Unlike the destructor, it reports a failure to write, which NFS may notice only now.
  void close();

 private:
  File() = default;
  [[noreturn]] void fail_to(const char* action) const;

  int descriptor_ = -1;
  std::string label_;
};

/// Keeps a file open, and so its lock held and its inode number taken, without spending a descriptor on it.
class HeldFile {
 public:
  explicit HeldFile(File file);

  /// Whether `path` still leads to this file.
  bool is_at(const std::filesystem::path& path) const;

 private:
  uint64_t inode_ = 0;
  std::shared_ptr<void> hold_;
};

/// For a file or folder that another node has just made. NFS and FUSE remember for half a minute that a name was
/// absent, and this makes them look again.
void forget_absence(const std::filesystem::path& path);

/// Other nodes may be making the same folders, so none is looked for first. A failure shows when a file is made there.
void make_folders(const std::filesystem::path& folder);

/// What this process could write in a folder, which need not exist yet. Quotas are not seen.
Index free_bytes_in(const std::filesystem::path& folder);

/// Replaces the file, and has it on the disk when it returns.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace slabflow
