#pragma once

#include "io/hdf5/handle.hpp"
#include "io/read/reader.hpp"
#include "io/read/stored_type.hpp"

namespace slabflow::hdf5 {

/// A numeric dataset that is open for reading. The caller of the constructor holds the lock.
struct Dataset {
  /// Refuses a dataset that holds no numbers, and says what it holds instead.
  Dataset(hid_t file, const std::string& name, const std::string& path);

  /// Reads through the library, one thread at a time. `to` is a dense array of the shape `room`, and the region fills
  /// its first corner.
  void read(const Region& region, std::byte* to, const Coords& room) const;

  std::string context;  ///< begins every message
  Handle handle;
  Handle creation;
  std::string holder;  ///< the file that holds the dataset
  SourceInfo info;
  /// How the file holds an element, or nothing if only the library can convert the type.
  std::optional<StoredType> stored;
};

/// The lengths of a dataspace's axes.
std::vector<Index> lengths_of(hid_t space);
/// Gives the shape of a chunk, which is empty unless the layout is chunked.
std::vector<Index> chunk_of(hid_t creation);

}  // namespace slabflow::hdf5
