// A file driver that shows where the library reads and writes, which its interface does not tell, or only slowly.
#pragma once

#include <map>
#include <optional>

#include "core/base/file.hpp"
#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

struct DriverFile : H5FD_t {
  File file;
  haddr_t allocated = 0;
  /// What has been written that is not array data: disjoint stretches, from the start of each to its end.
  std::map<Index, Index> structure{};
  /// The driver skips a read that would fill exactly this memory, and notes its offset in `deferred_from`. The caller
  /// can then do the read without holding the lock.
  std::span<std::byte> deferred{};
  std::optional<Index> deferred_from{};

  void note_structure(Index start, Index end);
};

/// Gives a file access property list that selects this driver.
Handle driver_access();
DriverFile& driver_of(hid_t file, const std::string& context);

}  // namespace slabflow::hdf5
