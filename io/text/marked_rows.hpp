// Tells rows whose labels hold `#` or `%`, such as `well #3,30`, from comments. Only a text that is read by the name
// of a column can have them.
#pragma once

#include "io/text/preamble.hpp"

namespace slabflow::text_file {

/// What a row is when the marks before the wanted column are taken for text.
enum class LiteralRow { unlike_the_header, without_a_number, with_a_number };

/// Reads a row with the marks before the wanted column as text. This and find_labels() move the scanner, so the caller
/// must start it again.
LiteralRow read_literally(Scanner& scanner, const TextPlace& row, const Preamble& preamble);

/// Among the rows that no comment cuts short, how many begin with a word.
enum class Labels { none, some, all };
Labels find_labels(Scanner& scanner, const Preamble& preamble);

/// Whether a spreadsheet would give this label to a row that it has computed from the others.
bool is_summary_label(std::string_view label);

}  // namespace slabflow::text_file
