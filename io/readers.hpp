// Chooses the reader of a file by what the file begins with. These throw UserError.
#pragma once

#include "io/read/reader.hpp"

namespace slabflow {

FormatSchema options_of_readers();

/// The file's name may be a pattern.
std::shared_ptr<Source> open_input(const InputAddress& address, const Team& team);
std::vector<Listing> list_arrays(const std::string& file);

}  // namespace slabflow
