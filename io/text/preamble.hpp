#pragma once

#include "io/text/options.hpp"
#include "io/text/scanner.hpp"

namespace slabflow::text_file {

/// Begins the comment that gives the shape of an array with more than two axes.
inline constexpr std::string_view shape_comment = "# slabflow shape: ";

/// The one column that an input asks for.
struct NamedColumn {
  Index position = 0;
  /// The header has so many fields, of which the last `fields - named_fields` are empty.
  Index fields = 0;
  Index named_fields = 0;

  /// Whether a row of so many fields goes with the header. Those after the first `filled` are empty.
  bool fits(Index count, Index filled) const { return filled <= fields && count >= named_fields; }
};

/// What comes before the numbers of a text: titles, comments and a header.
struct Preamble {
  /// In a text that is read by the name of a column, a comment may stand here.
  TextPlace first_row;
  char separator = ' ';
  /// The last line before the first row that is no comment, or the one that names the wanted column.
  std::optional<TextPlace> header;
  std::optional<NamedColumn> column;
  Coords shape;
  /// The last line between the header and the first row that has separators but no values.
  std::optional<Index> valueless_line;
};

/// Throws UserError, also for a line that could be a header or a row with a mistake in it.
Preamble read_preamble(const Text& text, const TextAddress& address);

}  // namespace slabflow::text_file
