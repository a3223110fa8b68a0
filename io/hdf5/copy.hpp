#pragma once

#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// The paths of all that copy_object would copy, relative to the original, whose own is empty.
std::vector<std::string> members_to_copy(hid_t original, const std::string& context);

/// Copies a dataset, or a group with all that its links lead to, to this path in another file. Links that lead nowhere
/// and attributes that hold references are left out. The caller holds the lock.
void copy_object(hid_t original, hid_t file, const std::string& path, const std::string& context);

}  // namespace slabflow::hdf5
