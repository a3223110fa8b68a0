#pragma once

#include "core/base/source.hpp"
#include "io/text/lines.hpp"

namespace slabflow::text_file {

/// Begins the comment that gives the shape of an array with more than two axes.
inline constexpr std::string_view shape_comment = "# slabflow shape: ";

/// What comes before the numbers of a text: titles, comments and a header.
struct Preamble {
  LinePlace first_row;
  char separator = ' ';
  /// The last line before the first row that is no comment, or the one that names the wanted column.
  std::string header;
  /// Which field has the name that the input asks for, among how many.
  std::optional<Index> column;
  Index named_fields = 0;
  Coords shape;
};

/// Throws UserError, also for a line that could be a header or a row with a mistake in it.
Preamble read_preamble(const Text& text, const InputAddress& address);

}  // namespace slabflow::text_file
