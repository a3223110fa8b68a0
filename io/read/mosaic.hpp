#pragma once

#include "io/read/reader.hpp"

namespace slabflow {

/// An array that is put together from boxes of others: a folder of frames, or a virtual dataset. It keeps few of them
/// open at a time, so there may be any number.
class Mosaic : public Source {
 public:
  struct Piece {
    Box place;  ///< in the whole
    Box from;   ///< in its own array; the same shape but for axes of length 1
    std::function<std::shared_ptr<Source>()> open;
  };

  /// `info` gives the type and shape. `fill` stands wherever no piece does. Pieces are looked up along `axis`.
  Mosaic(SourceInfo info, std::shared_ptr<ChunkCache> cache, std::optional<HostArray> fill = {}, int axis = 0);

  /// A later piece covers an earlier one.
  void add(Piece piece);
  /// Takes account of `own`, which describes the array behind this piece, or behind several of the same shape.
  void include(const Piece& piece, const SourceInfo& own);

  const SourceInfo& info() const override { return info_; }
  void allow(const ReadAllowance& allowance) const override { cache_->allow(allowance); }
  Index decoded_bytes() const override { return cache_->decoded_bytes; }
  void read(const Region& region, std::byte* to) const override;

  /// The axes of a shape that are longer than 1.
  static std::vector<int> long_axes(const Coords& shape);

 private:
  std::vector<size_t> pieces_in(const Region& region) const;
  std::shared_ptr<Source> source_of(size_t piece) const;
  void read_piece(size_t piece, const Region& region, const View& to) const;

  SourceInfo info_;
  std::shared_ptr<ChunkCache> cache_;
  std::optional<HostArray> fill_;
  int axis_;
  std::vector<Piece> pieces_;
  std::multimap<Index, size_t> by_start_;  ///< along that axis
  Index thickest_ = 0;
  mutable std::mutex mutex_;
  mutable std::list<std::pair<size_t, std::shared_ptr<Source>>> open_;
};

/// The source, cut or extended to a shape with as many axes. An extension holds `fill`.
std::shared_ptr<Source> resized(const std::shared_ptr<Source>& source, const Coords& shape,
                                std::shared_ptr<ChunkCache> cache, std::optional<HostArray> fill = {});

}  // namespace slabflow
