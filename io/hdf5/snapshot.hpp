// The library changes a file's structure in place, so a file whose writer was killed may be anything. With a copy of
// the structure, it can be put back as it was. The caller of these holds the lock.
#pragma once

#include <filesystem>
#include <map>

#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// Flushes a file that was opened with driver_access(), and gives its length and structure.
std::string snapshot_of(hid_t file, const std::string& context);
/// Puts the structure back as it was, and gives the stretches of the file that hold it.
std::map<Index, Index> restore(const std::filesystem::path& path, std::string_view snapshot);
/// Opens a file for writing, through the driver, which learns where its structure lies.
Handle reopen(const std::filesystem::path& path, const std::map<Index, Index>& structure, hid_t access,
              const std::string& context);

}  // namespace slabflow::hdf5
