// A stamp is an extended attribute of its output, or where that cannot be, a hidden file beside it.
#pragma once

#include "core/checkpoint/record.hpp"

namespace slabflow {

/// `file` is complete, and will be renamed to `destination`.
void put_stamp(const std::filesystem::path& file, const std::filesystem::path& destination, Stamp stamp);
/// Nothing if the file has none, or has been changed since.
std::optional<Stamp> stamp_on(const std::filesystem::path& file, const std::filesystem::path& destination);

}  // namespace slabflow
