// Finds out how a text holds its numbers, by reading all of it. What could be read in two ways is refused.
#pragma once

#include "io/text/preamble.hpp"

namespace slabflow::text_file {

/// A place from which reading can begin.
struct Bookmark {
  TextPlace place;
  Index values_before = 0;
};

/// A bookmark follows another after about so many fields.
inline constexpr Index fields_per_bookmark = 1 << 14;

struct Layout {
  Preamble preamble;  ///< with a header only if that has a name for each field
  char decimal = '.';
  /// The type, the shape, the remarks, and as a chunk the values between bookmarks.
  SourceInfo info;
  /// Says for each of the first fields of a row whether it is read. `width` of them are read.
  std::vector<bool> is_read;
  Index width = 0;
  Index rows = 0;
  /// Some rows have `#` or `%` in their labels.
  bool has_marked_rows = false;
  std::vector<Bookmark> bookmarks;
};

/// Throws UserError.
Layout find_layout(const Text& text, const TextAddress& address);

/// Reads `count` values densely, from the flat index `first`, in the layout's type.
void read_values(const Text& text, const Layout& layout, Index first, Index count, std::byte* to);

}  // namespace slabflow::text_file
