#include "io/text/preamble.hpp"

#include <cctype>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/text/numbers.hpp"

namespace slabflow::text_file {
namespace {

bool could_be_a_value(std::string_view line) {
  constexpr std::string_view wide_digit = "\xef\xbc";
  return line.starts_with('#') || line.starts_with(wide_digit) ||
         std::ranges::any_of(split(line, ' '), [](const std::string& word) { return parse_number(word).has_value(); });
}

bool looks_numeric(const Field& field) {
  return field.text.find_first_of("0123456789") < 2 && std::isalpha(static_cast<unsigned char>(field.text[0])) == 0;
}

class PreambleReader {
 public:
  PreambleReader(const Text& text, const TextAddress& address)
      : scanner_(text), address_(address), options_(address.text) {}

  Preamble read() {
    for (TextPlace place; !scanner_.at_end(); place = scanner_.place()) {
      const std::string line(scanner_.line_at(place));
      if (line.find('\0') != std::string::npos)
        refuse({address_.file},
               "slabflow does not recognise this file's format: it is neither HDF5, netCDF, MRC, TIFF, .npy nor text. "
               "For binary data with no header, give the input 'raw' and 'shape'");
      if (line.starts_with(shape_comment)) read_shape(line.substr(shape_comment.size()));
      if (!address_.dataset.empty() && !found_.column) {
        look_for_column(place, line);
        continue;
      }
      const bool is_valueless =
          std::ssize(line) < Scanner::longest_text && line.find_first_not_of(" \t,;|\"") == std::string::npos;
      scanner_.start(place, ' ');
      const bool has_values = !is_valueless && (found_.column || scanner_.next());
      const bool is_skipped = place.line <= options_.skip_rows.value_or(0);
      if (has_values && !is_skipped && (found_.column || starts_rows(place))) {
        found_.first_row = place;
        return found_;
      }
      if (is_valueless && !is_skipped && line.find_first_of(",;|\"") != std::string::npos)
        found_.valueless_line = place.line;
      if (has_values && !found_.column) {
        found_.valueless_line.reset();
        found_.header = place;
        ++header_lines_;
      }
      scanner_.start(place, found_.column ? found_.separator : separators_of(place)[0]);
      scanner_.skip_row();
    }
    refuse_rowless();
  }

 private:
  Location at(const TextPlace& place) const { return {fmt::format("{}:{}", address_.file, place.line)}; }

  /// Gives the separators that this row could have, the likeliest first.
  std::string separators_of(const TextPlace& place) {
    if (options_.separator) return {*options_.separator};
    const bool has_quotes = scanner_.line_at(place).find('"') != std::string_view::npos;
    std::string separators;
    for (const char separator : {';', '\t', '|', ','}) {
      scanner_.start(place, separator);
      const bool is_decimal = separator == options_.decimal && !has_quotes;
      if (!is_decimal && scanner_.next() && scanner_.has_more()) separators += separator;
    }
    return separators + ' ';
  }

  /// The first field of a row that is not a number, as a message shows it.
  std::optional<std::string> first_word(const TextPlace& place, char separator) {
    scanner_.start(place, separator);
    while (const std::optional<Field> field = scanner_.next()) {
      if (!is_number(*field, separator)) return excerpt(field->text);
    }
    return std::nullopt;
  }

  void read_shape(std::string_view text) {
    found_.shape = {};
    for (const std::string& length : split(trimmed(text), 'x')) {
      const std::optional<HostArray> number = parse_number(length);
      if (number && found_.shape.size() < max_axes) found_.shape.push_back(number->get<Index>());
      if (!number || !is_addressable(found_.shape))
        refuse({address_.file}, "the shape '{}' in the comment at the top of the file is not valid", excerpt(text));
    }
  }

  /// A header may be a comment. This leaves the scanner at the next row.
  void look_for_column(TextPlace place, std::string_view line) {
    constexpr size_t most_names = 1000;
    place.offset += line.starts_with("# ") ? 2 : (line.starts_with('#') ? 1 : 0);
    const char separator = separators_of(place)[0];
    const bool gives_names = names_.size() < 2 && first_word(place, separator);
    if (gives_names) names_.clear();
    NamedColumn column;
    Index matches = 0;
    scanner_.start(place, separator);
    while (const std::optional<Field> field = scanner_.next()) {
      if (!field->text.empty() && field->text == address_.dataset && matches++ == 0) column.position = column.fields;
      ++column.fields;
      if (!field->text.empty()) column.named_fields = column.fields;
      if (gives_names && names_.size() < most_names) names_.push_back(excerpt(field->text));
    }
    if (matches > 1)
      refuse({address_.file}, "the file has {} columns called '{}', so that name does not say which to read", matches,
             address_.dataset);
    if (matches == 0) return;
    found_.column = column;
    found_.separator = separator;
    found_.header = place;
  }

  /// After skip_rows, whatever comes is a row.
  bool starts_rows(const TextPlace& place) {
    const std::string separators = separators_of(place);
    for (const char separator : separators) {
      if (first_word(place, separator)) continue;
      found_.separator = separator;
      if (!options_.skip_rows) check_header(place);
      return true;
    }
    found_.separator = separators[0];
    return options_.skip_rows.has_value();
  }

  void check_header(const TextPlace& first_row) {
    Index width = 0;
    bool counts_columns = true;
    scanner_.start(first_row, found_.separator);
    for (; const std::optional<Field> field = scanner_.next(); ++width)
      counts_columns = counts_columns && field->text == (width == 0 ? "" : std::to_string(width - 1));
    if (width > 2 && counts_columns) {
      refuse(at(first_row),
             "this looks like a header of column numbers; give skip_rows: {} if it is a header, or skip_rows: {} if it "
             "is data",
             first_row.line, first_row.line - 1);
    }
    if (!found_.header) return;

    const TextPlace header = *found_.header;
    Index fields = 0;
    Index numeric = 0;
    bool begins_numeric = false;
    scanner_.start(header, found_.separator);
    for (; const std::optional<Field> field = scanner_.next(); ++fields) {
      numeric += looks_numeric(*field) ? 1 : 0;
      if (fields == 0) begins_numeric = looks_numeric(*field);
    }
    const std::string line(scanner_.line_at(header));
    const bool is_numbered_title = found_.separator == ' ' && width == 2 && numeric == 1 && !begins_numeric;
    // A single column has no second field to tell a header by. Under another such line, one with a number is suspect.
    const bool is_dirty_value = width == 1 && header_lines_ > 1 && could_be_a_value(line);
    if (!is_dirty_value && (fields != width || 2 * numeric < width || is_numbered_title)) return;
    refuse(at(header), "'{}' is not a number; if this line is a header, give skip_rows: {}",
           first_word(header, found_.separator).value_or(excerpt(line)), header.line);
  }

  [[noreturn]] void refuse_rowless() {
    if (!address_.dataset.empty() && !found_.column)
      refuse({address_.file}, "{}", unknown_name("column", address_.dataset, names_));
    const std::optional<std::string> word =
        found_.header && !found_.column ? first_word(*found_.header, found_.separator) : std::nullopt;
    if (!word) refuse({address_.file}, "the file holds no row of numbers");
    for (TextPlace place; names_.size() < 2 && place.line < found_.header->line; place = scanner_.place())
      look_for_column(place, std::string(scanner_.line_at(place)));
    refuse(at(*found_.header),
           "'{}' is not a number, and no line holds only numbers; to read one column of numbers by its heading, write "
           "{}:NAME{}",
           *word, address_.file,
           names_.empty() ? ""
                          : fmt::format(" (headings: {})",
                                        fmt::join(std::span(names_).first(std::min<size_t>(names_.size(), 40)), ", ")));
  }

  Scanner scanner_;
  const TextAddress& address_;
  const TextOptions& options_;
  Preamble found_;
  std::vector<std::string> names_;  ///< of the likeliest header, for a message
  Index header_lines_ = 0;
};

}  // namespace

Preamble read_preamble(const Text& text, const TextAddress& address) { return PreambleReader(text, address).read(); }

}  // namespace slabflow::text_file
