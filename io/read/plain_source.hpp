#pragma once

#include "core/base/source.hpp"
#include "io/read/stored_type.hpp"

namespace slabflow {

/// An array whose elements lie in a file as they are, in C order. All threads read it at once, with no buffer.
class PlainSource : public Source {
 public:
  /// `offsets` has one entry for the whole array, or one for each of its pages, which are all but its first
  /// `page_axes` axes. It refuses a file that is too short.
  PlainSource(SourceInfo info, const std::filesystem::path& file, StoredType type, std::vector<Index> offsets,
              int page_axes = 0);

  const SourceInfo& info() const override { return info_; }
  void read(const Region& region, std::byte* to) const override;

 private:
  SourceInfo info_;
  File file_;
  StoredType type_;
  std::vector<Index> offsets_;
  int page_axes_;
};

/// A shape, unless it has too many axes or elements. Throws UserError, without a place.
Coords checked_shape(std::span<const Index> lengths);

}  // namespace slabflow
