// The library changes a file's structure in place, so a file whose writer was killed may be anything. With a copy of
// the structure, it can be put back as it was. The caller of these holds the lock.
#pragma once

#include <filesystem>

#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// Flushes a file that was opened with driver_access(), and gives its length and structure.
std::string snapshot_of(hid_t file, const std::string& context);
/// Puts the file back, drops what was added since, and opens it.
Handle reopen(const std::filesystem::path& path, std::string_view snapshot, hid_t access, const std::string& context);

}  // namespace slabflow::hdf5
