#pragma once

#include <filesystem>

#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// The files behind a virtual dataset in the file `holder`. It refuses a missing source, which the library would read
/// as fill values without a word. The caller holds the lock.
std::vector<std::filesystem::path> virtual_sources(hid_t creation, const std::filesystem::path& holder,
                                                   const std::string& context);

}  // namespace slabflow::hdf5
