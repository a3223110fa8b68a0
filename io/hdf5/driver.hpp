// A file driver that shows where the library reads and writes, which its interface does not tell, or only slowly.
#pragma once

#include <map>
#include <optional>

#include "core/base/file.hpp"
#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

struct OpenFile : H5FD_t {
  File file;
  haddr_t allocated = 0;
  /// What has been written that is not array data: disjoint stretches, from the start of each to its end.
  std::map<Index, Index> structure{};
  /// A read of so many bytes into this memory is left undone, and its place is noted.
  std::span<std::byte> deferred{};
  std::optional<Index> deferred_from{};

  void note_structure(Index start, Index end);
};

/// Access through this driver.
Handle driver_access();
OpenFile& driver_of(hid_t file, const std::string& context);

}  // namespace slabflow::hdf5
