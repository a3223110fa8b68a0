#pragma once

#include <optional>

#include "core/base/file.hpp"
#include "core/comm/communicator.hpp"

namespace slabflow {

/// An existing file that all ranks write through MPI-IO. Every method is collective, and none throws on one rank alone.
class CollectiveFile {
 public:
  struct Run {
    Index offset = 0;
    std::span<std::byte> bytes;
  };

  /// Errors call the file `label`. Throws AgreedError.
  CollectiveFile(const Communicator& comm, const std::filesystem::path& path, std::string label);
  CollectiveFile(const CollectiveFile&) = delete;
  CollectiveFile& operator=(const CollectiveFile&) = delete;
  ~CollectiveFile();

  /// The runs of all ranks are disjoint, and one rank's have under 2 GiB. Their bytes are overwritten.
  void write(std::vector<Run> runs, StickyError& error);
  void sync(StickyError& error);

 private:
  void check(int status) const;

  const Communicator& comm_;
  std::optional<File> folder_;
  MPI_File file_ = MPI_FILE_NULL;
  std::string label_;
};

}  // namespace slabflow
