#pragma once

#include "io/buffer.hpp"
#include "io/hdf5/dataset.hpp"

namespace slabflow::hdf5 {

/// Reads a dataset's chunks as they are stored, on many threads at once. The library, which serves one at a time, only
/// finds a large chunk, and its bytes are read outside the lock.
class StoredChunks {
 public:
  /// The dataset must outlive it.
  explicit StoredChunks(const Dataset& dataset) : dataset_(dataset) {}

  /// Reads the chunk that begins at `origin`. Gives a mask of the filters that it skipped, or nothing if it was never
  /// written.
  std::optional<uint32_t> read(const Coords& origin, Buffer& to) const;

 private:
  void reopen_through_driver() const;

  const Dataset& dataset_;
  /// The same dataset, opened again through slabflow's driver once several large chunks have been read. Only that
  /// driver can tell where a chunk lies.
  mutable Handle reopened_file_;
  mutable Handle reopened_;
  mutable Index large_reads_ = 0;
};

}  // namespace slabflow::hdf5
