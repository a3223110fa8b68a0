// What every format's reader takes and gives.
#pragma once

#include "io/read/chunk_cache.hpp"

namespace slabflow {

/// One file's array, and the cache of the input that it belongs to.
struct Opening : InputAddress {
  std::shared_ptr<ChunkCache> cache;
};

/// One array of a file, as `slabflow inspect` shows it.
struct Listing {
  std::string dataset;  ///< what follows the colon in an input; empty if the file's name will do
  std::vector<Index> shape;
  std::string type;
  std::vector<Index> chunks{};
  std::string compression{};
  std::string note{};
  /// Why it cannot be an input, if it cannot.
  std::string problem{};
  std::vector<Remark> remarks{};

  static Listing of(const SourceInfo& info) {
    Listing listing{info.dataset, {info.shape.begin(), info.shape.end()}, name_of(info.dtype)};
    if (info.stored_as_half) listing.type = "float16";
    listing.remarks = info.remarks;
    return listing;
  }
};

}  // namespace slabflow
