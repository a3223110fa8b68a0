#pragma once

#include <map>

#include "core/base/array_in_file.hpp"
#include "core/comm/collective_file.hpp"
#include "core/comm/sink.hpp"
#include "io/write_queue.hpp"

namespace slabflow {

/// A rank's even share of some rows, in batches. All ranks have as many batches, of which some may be empty.
class RowBatches {
 public:
  RowBatches(const Communicator& comm, Index rows, Index rows_at_once)
      : share_(ceil_div(rows, comm.size())),
        first_(std::min(rows, share_ * comm.rank())),
        end_(std::min(rows, first_ + share_)),
        length_(std::max<Index>(rows_at_once, 1)) {}
  Index size() const { return ceil_div(share_, length_); }
  Index start(Index batch) const { return std::min(first_ + batch * length_, end_); }

 private:
  Index share_;
  Index first_;
  Index end_;
  Index length_;
};

/// A file in which all ranks write dense arrays, each by itself or together through MPI-IO.
class SharedFile {
 public:
  /// Chooses between those two ways. Every format that writes through this class takes it.
  static constexpr Option write_option{
      .name = "write", .kind = SLABFLOW_OPTION_CHOICE, .choices = "auto direct mpi-io"};

  /// Collective. The file exists.
  SharedFile(const OutputSpec& output, const SinkContext& context);
  /// Collective. A context for the output's spare file, in which arrays can wait. The file is made unless the run
  /// continues an earlier one.
  static SinkContext spare_of(const OutputSpec& output, SinkContext context);

  /// Collective. Claims the disk space for an array at the offset that rank 0 gives.
  void place(int entry, const SavedArray& array, Index offset);
  /// These have the contracts of a Sink's.
  void write(int entry, const Box& box, const std::byte* data);
  void read_back(int entry, const View& to, StickyError& error) const;
  bool needs_pumping() const { return is_collective_; }
  void pump(StickyError& error);
  /// Collective, for the thread that runs the job. It writes at once, and the box may be empty.
  void put(int entry, const Box& box, const std::byte* data, StickyError& error);
  /// Collective. Rank 0 writes a placed array.
  void put_whole(int entry, const HostArray& value);
  /// Collective. Rank 0 writes what stands before the arrays, and what stands after them from `end` on.
  void put_frame(const std::string& head, const std::string& tail, Index end);
  /// Collective.
  void sync();

  /// Reads `count` elements of a placed array, from the flat index `first`, once all ranks have written and synced it.
  /// `file` is this one, opened since then.
  HostArray read_flat(const File& file, int entry, Index first, Index count) const;

 private:
  void with_file(const std::function<void(const File&)>& body) const;
  void write_collectively(std::vector<CollectiveFile::Run> runs, StickyError& error);

  const Communicator& comm_;
  std::filesystem::path path_;
  std::string label_;
  bool is_collective_ = false;
  /// These are open only if the output keeps its descriptors.
  std::optional<File> file_;
  std::optional<CollectiveFile> collective_;
  std::map<int, ArrayInFile> arrays_;
  WriteQueue queue_;
};

}  // namespace slabflow
