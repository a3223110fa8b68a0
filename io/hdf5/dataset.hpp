#pragma once

#include "io/hdf5/handle.hpp"
#include "io/read/reader.hpp"
#include "io/read/stored_type.hpp"

namespace slabflow::hdf5 {

/// A numeric dataset that is open for reading. The caller of the constructor holds the lock.
struct Dataset {
  /// Refuses one that holds no numbers, by what it does hold.
  Dataset(hid_t file, const std::string& name, const std::string& path);

  /// Reads through the library, one thread at a time, into a view that is a corner of a dense array of `room`.
  void read(const Region& region, std::byte* to, const Coords& room) const;

  std::string context;  ///< begins every message
  Handle handle;
  Handle creation;
  /// The file that holds it, which behind an external link is another.
  std::string holder;
  SourceInfo info;
  /// Nothing for a type that only the library can convert.
  std::optional<StoredType> stored;
};

/// The lengths of a dataspace's axes.
std::vector<Index> lengths_of(hid_t space);
/// Gives the shape of a chunk, which is empty unless the layout is chunked.
std::vector<Index> chunk_of(hid_t creation);

}  // namespace slabflow::hdf5
