// How the arrays of an output are stored.
#pragma once

#include "core/base/output.hpp"
#include "io/codecs/encoder.hpp"
#include "io/zarr/metadata.hpp"

namespace slabflow::zarr {

/// Gives each array, as its `chunk`, the box that one file holds: a shard, or else a chunk. Where the job states none,
/// `usual` gives the chunk, for one array after another.
void choose_chunks(OutputSpec& output, const std::function<Coords(const SavedArray&)>& usual);

struct Storage {
  Storage(const OutputSpec& output, bool is_image);

  /// For an array that has been laid out. It is the array's `chunk` unless that is a shard.
  Coords inner_chunk(const SavedArray& array) const;
  bool has_shards(const SavedArray& array) const { return !shards.empty() && shards.size() == array.shape.size(); }
  /// The contents of its zarr.json or .zarray, but for its attributes and the names of its dimensions.
  Json metadata_of(const SavedArray& array) const;

  int version;
  Compression compression;
  KeyEncoding keys;
  Coords chunks;
  Coords shards;
};

}  // namespace slabflow::zarr
