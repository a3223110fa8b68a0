// A stamp is an extended attribute of its output, or where that cannot be, a hidden file beside it.
#pragma once

#include "core/checkpoint/record.hpp"

namespace slabflow {

/// Stamps `file`, which is complete and will be renamed to `destination`.
void put_stamp(const std::filesystem::path& file, const std::filesystem::path& destination, Stamp stamp);
/// Reads the stamp of `file`. It gives nothing if there is none, or if the file has changed since it was stamped.
std::optional<Stamp> stamp_on(const std::filesystem::path& file, const std::filesystem::path& destination);

}  // namespace slabflow
