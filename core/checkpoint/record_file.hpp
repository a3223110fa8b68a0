// Writes and reads a record in its folder, with the files that it names.
#pragma once

#include "core/checkpoint/record.hpp"

namespace slabflow {

/// Replaces the folder's record in one step, and then removes the files that only the earlier one named.
void write_record(const Record& record, WorkFolder& folder, const std::filesystem::path& path);
/// These three throw if the record is damaged, or if a file that it names is missing or cut short.
Record read_record(const std::filesystem::path& folder);
void check_saved_parts(const Record& record, const std::filesystem::path& folder);
void require_file(const std::filesystem::path& file, Index least_bytes);

}  // namespace slabflow
