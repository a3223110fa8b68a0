#pragma once

#include "io/read/reader.hpp"

namespace slabflow {

/// An array that is decoded a chunk at a time, on whichever threads read it.
class ChunkedSource : public Source {
 public:
  const SourceInfo& info() const override { return info_; }
  void allow(const ReadAllowance& allowance) const override { cache_->allow(allowance); }
  Index decoded_bytes() const override { return cache_->decoded_bytes; }
  void read(const Region& region, std::byte* to) const override;

 protected:
  /// `info` has a chunk shape and its `decoder_bytes`.
  ChunkedSource(const Opening& opening, SourceInfo info);

  /// Fills `to`, a part of a buffer that holds the whole chunk densely, also where that overhangs the array.
  /// Many threads call it at once.
  virtual void decode(const View& to, DecodeBuffers& buffers) const = 0;
  /// Copies a region of what `decode` has left in a whole chunk's buffer.
  virtual void copy_out(const View& chunk, const Region& region, const View& to) const {
    copy_on_host(region.within(chunk), to);
  }
  /// Gives the flat index of a box's first element, for chunks that are runs of the array in C order.
  Index first_flat_index(const Box& box) const;

 private:
  void read_chunks(const Region& region, const View& to, Coords origin) const;

  SourceInfo info_;
  std::shared_ptr<ChunkCache> cache_;
  Index number_;
  Coords grid_strides_;
};

/// The shape of chunks that are runs of up to so many elements in C order.
Coords contiguous_chunk(const Coords& shape, Index elements);

}  // namespace slabflow
