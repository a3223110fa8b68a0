// How far a pass has come, in terms of whole arrays. Passes bring it up to date, and checkpoints hold it.
#pragma once

#include <filesystem>
#include "core/base/box_set.hpp"
#include "core/comm/communicator.hpp"

namespace slabflow {

/// A file beside the record, with a box of an array or some rows of a table.
struct SavedPart {
  std::string file;
  Box box;
};

/// The progress of a reduction's round, a gather or a saved array, outside any loop.
struct RootProgress {
  BoxSet done;
  bool complete = false;
  /// Over the boxes that are done: the reduction's state, the gathered array, or the checksum.
  std::vector<Index> words;
  /// The files with a table's saved rows. They hold all its rows only if `has_rows` is set.
  std::vector<SavedPart> rows;
  bool has_rows = false;
  Index row_count = 0;
};

class DamagedCheckpoint : public UserError {
 public:
  explicit DamagedCheckpoint(const std::filesystem::path& folder, const std::string& cause = {});
  ErrorKind kind() const override { return ErrorKind::damaged_checkpoint; }
  /// For damage that every rank has found.
  AgreedError agreed() const { return {what(), kind()}; }
};

/// Throws DamagedCheckpoint if the part's file is missing or cut short.
void check_length(const std::filesystem::path& folder, const SavedPart& part, Index element_bytes);

/// Collective. The boxes of all ranks, which have this many axes.
BoxSet gathered(const Communicator& comm, const BoxSet& own, int axes);

}  // namespace slabflow
