// What every format's reader takes and gives.
#pragma once

#include "io/read/chunk_cache.hpp"

namespace slabflow {

using KnownAxes = std::map<std::string, Axis>;

/// One file's array, and the cache of the input that it belongs to.
struct Opening : InputAddress {
  std::shared_ptr<ChunkCache> cache;
  /// False where only the elements are wanted, so that no coordinates need be read.
  bool wants_axes = true;
  /// Where many arrays of a file are opened: the axes that have been read, under keys of the format's choosing.
  std::shared_ptr<KnownAxes> known_axes{};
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
  Annotation annotation{};

  static Listing of(const SourceInfo& info) {
    Listing listing{info.dataset, {info.shape.begin(), info.shape.end()}, name_of(info.dtype)};
    if (info.stored_as_half) listing.type = "float16";
    listing.remarks = info.remarks;
    listing.annotation = info.annotation;
    return listing;
  }
};

/// Chooses the array for an input that names none, and refuses unless the file has exactly one. If the input names a
/// group, `holder` is what messages call that, and this always refuses.
std::string only_array(const std::string& file, std::vector<std::string> paths, std::string holder = {});

}  // namespace slabflow
