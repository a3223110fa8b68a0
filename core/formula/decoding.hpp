// Turns the stored numbers of a file into the physical ones that they stand for.
#pragma once

#include "core/base/source.hpp"
#include "core/formula/compile.hpp"

namespace slabflow {

/// Programs to apply one after another, each of which loads the array 0. There are none if the numbers are plain.
/// `missing` is a stored value that the job takes for NaN. Throws UserError if the stored type cannot hold it.
std::vector<formula::Compiled> decoding_of(const SourceInfo& info, const std::optional<HostArray>& missing);

}  // namespace slabflow
