#pragma once

#include <vector>

#include "core/base/view.hpp"

namespace slabflow {

struct Compression {
  enum Method { none, gzip, zstd };
  Method method = none;
  int level = 0;
};

/// A chunk as it lies in an HDF5 file: padded to its full shape and, if it is compressed, shuffled before that.
/// `part` begins where the chunk does. All threads can encode at once.
std::vector<std::byte> encode_chunk(const View& part, const Coords& chunk, const Compression& compression);

}  // namespace slabflow
