#pragma once

#include "io/read/reader.hpp"

namespace slabflow {

using OpenFile = std::shared_ptr<Source> (*)(const Opening&);

/// Stacks the files that a pattern matches on a new first axis. Throws UserError.
std::shared_ptr<Source> open_frames(const Opening& pattern, OpenFile open_file);

}  // namespace slabflow
