#include "io/text/marked_rows.hpp"

#include <algorithm>
#include <cctype>

#include "core/base/text.hpp"
#include "io/text/numbers.hpp"

namespace slabflow::text_file {
namespace {

/// Dates and times begin with digits, so a table of those keeps its comments.
bool is_word(const Field& field, char separator) {
  const auto first = static_cast<unsigned char>(field.text[0]);
  return (std::isalpha(first) != 0 || first >= 0x80) && !is_number(field, separator);
}

}  // namespace

LiteralRow read_literally(Scanner& scanner, const TextPlace& row, const Preamble& preamble) {
  const NamedColumn& column = preamble.column.value();
  Index count = 0;
  Index filled = 0;
  bool has_number = false;
  scanner.start(row, preamble.separator, column.position);
  while (const std::optional<Field> field = scanner.next()) {
    if (count++ == column.position) has_number = !field->text.empty() && is_number(*field, preamble.separator);
    if (!field->text.empty()) filled = count;
  }
  if (!column.fits(count, filled)) return LiteralRow::unlike_the_header;
  return has_number ? LiteralRow::with_a_number : LiteralRow::without_a_number;
}

Labels find_labels(Scanner& scanner, const Preamble& preamble) {
  Index words = 0;
  Index others = 0;
  scanner.start(preamble.first_row, preamble.separator);
  while (!scanner.at_end()) {
    const std::optional<Field> first = scanner.next();
    if (!first) continue;
    const bool is_empty = first->text.empty();
    const bool begins_with_word = !is_empty && is_word(*first, preamble.separator);
    scanner.skip_row();
    if (!is_empty && scanner.comment_field().value_or(highest<Index>) >= preamble.column->position)
      ++(begins_with_word ? words : others);
  }
  return others == 0 ? Labels::all : (words > 0 ? Labels::some : Labels::none);
}

bool is_summary_label(std::string_view label) {
  constexpr std::array<std::string_view, 10> words{"total",   "totals", "subtotal", "totale", "sum",
                                                   "average", "mean",   "avg",      "summe",  "gesamt"};
  constexpr size_t longest_label = 40;
  if (label.size() > longest_label) return false;
  const std::string text = lower_case(label);
  return text.ends_with(" total") || std::ranges::count(words, text.substr(0, text.find_first_of(" :"))) > 0;
}

}  // namespace slabflow::text_file
