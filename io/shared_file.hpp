#pragma once

#include <map>

#include "core/comm/collective_file.hpp"
#include "core/run/sink.hpp"
#include "io/write_queue.hpp"

namespace slabflow {

/// Whether ranks should write to this folder's file system through MPI-IO when they run on several nodes.
bool is_network_file_system(const std::filesystem::path& folder);

/// A file in which all ranks write dense arrays, each by itself or together through MPI-IO.
class SharedFile {
 public:
  /// Collective. The file exists.
  SharedFile(const OutputSpec& output, const SinkContext& context);

  /// Collective. Claims the disk space for an array at the offset that rank 0 gives.
  void place(int entry, const SavedArray& array, Index offset);
  /// These have the contracts of a Sink's.
  void write(int entry, const Box& box, const std::byte* data);
  bool needs_pumping() const { return collective_.has_value(); }
  void pump(StickyError& error);
  /// Collective.
  void sync();

 private:
  const Communicator& comm_;
  std::optional<File> file_;
  std::optional<CollectiveFile> collective_;
  std::map<int, ArrayInFile> arrays_;
  WriteQueue queue_;
};

}  // namespace slabflow
