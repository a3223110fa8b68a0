// Opens the files of an input so that all members of a team see the same array. These throw UserError.
#pragma once

#include "io/read/reader.hpp"

namespace slabflow {

using FileOpener = std::shared_ptr<Source> (*)(const Opening&);

/// Opens one file. If it is being appended to, the array is the part that every member has found.
std::shared_ptr<Source> open_together(const Opening& opening, FileOpener open_file, const Team& team);

/// Stacks the files of a pattern or a list on a new first axis, or joins them along one of theirs. Each member checks a
/// share of them.
std::shared_ptr<Source> open_frames(const Opening& pattern, FileOpener open_file, const Team& team);

}  // namespace slabflow
