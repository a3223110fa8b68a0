// The common filters of HDF5 and the codecs of Zarr, undone so that all threads can do it at once.
#pragma once

#include <vector>

#include "io/buffer.hpp"

namespace slabflow {

/// The numbers under which they are registered.
enum FilterId : int {
  gzip_filter = 1,
  shuffle_filter = 2,
  fletcher32_filter = 3,
  lzf_filter = 32000,
  blosc_filter = 32001,
  lz4_filter = 32004,
  bitshuffle_filter = 32008,
  zstd_filter = 32015,
};

struct Codec {
  int id;
  const char* name;
  /// Gives the number of bytes, or -1 if they would not fit `to`. It throws if `from` is damaged.
  Index (*undo)(std::span<const std::byte> from, std::span<const unsigned> settings, std::span<std::byte> to);
};

/// Gives this build's codecs for Zarr, under Zarr's names. They have no HDF5 filter numbers.
std::span<const Codec> zarr_codecs();
/// Gives the CRC-32C checksum in the form in which Zarr appends it to the bytes.
std::array<std::byte, 4> crc32c_of(std::span<const std::byte> bytes);

/// Gives this build's codecs for HDF5.
std::span<const Codec> codecs();
/// Gives the codec with this HDF5 filter number, or null if there is none.
const Codec* codec_for(int id);

/// One stage of a dataset's pipeline.
struct Filter {
  const Codec* codec = nullptr;
  std::vector<unsigned> settings;
};

/// About how long these take to undo, where gzip takes 1.
double decoding_cost_of(std::span<const Filter> filters);

/// Undoes the filters, from the last to the first, on the bytes in buffers[0]. Bit i of `skipped` leaves filter i out.
/// Throws unless that fills `to` exactly.
void decode_chunk(std::span<const Filter> filters, uint32_t skipped, DecodeBuffers& buffers, std::span<std::byte> to);

}  // namespace slabflow
