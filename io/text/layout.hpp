// Finds out how a text holds its numbers, by reading all of it. What could be read in two ways is refused.
#pragma once

#include "core/base/source.hpp"
#include "io/text/lines.hpp"

namespace slabflow::text_file {

struct Layout {
  char separator = ' ';
  char decimal = '.';
  DType dtype = SLABFLOW_FLOAT64;
  Coords shape;
  /// The fields of a line that are read.
  std::vector<Index> columns;
  /// The header's, if there is one for each field.
  std::vector<std::string> names;
  Index rows = 0;
  /// Where every `rows_per_mark`th row is.
  Index rows_per_mark = 1;
  std::vector<LinePlace> marks;
};

/// Throws UserError.
Layout find_layout(const Text& text, const InputAddress& address);

/// Reads `count` rows densely, in the layout's type.
void read_rows(const Text& text, const Layout& layout, Index first, Index count, std::byte* to);

}  // namespace slabflow::text_file
