#pragma once

#include <vector>

#include "core/base/view.hpp"

namespace slabflow {

struct Compression {
  enum Method { none, gzip, zstd };
  Method method = none;
  int level = 0;
};

/// HDF5 shuffles the bytes before it compresses them. Zarr's gzip has the header of gzip, and the others' that of zlib.
enum class Container { hdf5, tiff, zarr };

/// A chunk as it lies in a file, padded to its full shape.
/// `part` begins where the chunk does. All threads can encode at once.
std::vector<std::byte> encode_chunk(const View& part, const Coords& chunk, const Compression& compression,
                                    Container container);

}  // namespace slabflow
