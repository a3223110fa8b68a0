#pragma once

#include "io/read/reader.hpp"
#include "io/zarr/metadata.hpp"

namespace slabflow::zarr {

/// The array whose chunks or shards lie in this folder. `info` has all but what the layout says.
std::shared_ptr<Source> open_chunks(const Opening& opening, SourceInfo info, const std::filesystem::path& folder,
                                    ArrayLayout layout);

}  // namespace slabflow::zarr
