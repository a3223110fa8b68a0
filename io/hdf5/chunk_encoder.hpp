#pragma once

#include <vector>

#include "core/base/view.hpp"

namespace slabflow::hdf5 {

/// A chunk as it lies in the file: padded to its full shape and, with a level above 0, shuffled and deflated.
/// `part` begins where the chunk does. It calls no HDF5 function, so all threads can encode at once.
std::vector<std::byte> encode_chunk(const View& part, const Coords& chunk, int gzip_level);

}  // namespace slabflow::hdf5
