// A file driver that knows where the library has put its structure. The library changes that in place, so a file whose
// writer was killed may be anything; with a copy of the structure, it can be put back as it was.
#pragma once

#include <filesystem>

#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// Access through this driver. The caller of these holds the lock.
Handle rollback_access();
/// Flushes a file that was opened with it, and gives its length and structure.
std::string snapshot_of(hid_t file, const std::string& context);
/// Puts the file back, drops what was added since, and opens it.
Handle reopen(const std::filesystem::path& path, std::string_view snapshot, hid_t access, const std::string& context);

}  // namespace slabflow::hdf5
