#include "io/text/preamble.hpp"

#include <cctype>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/text/fields.hpp"

namespace slabflow::text_file {
namespace {

bool could_be_a_value(std::string_view line) {
  constexpr std::string_view wide_digit = "\xef\xbc";
  return line.starts_with('#') || line.starts_with(wide_digit) ||
         std::ranges::any_of(split(line, ' '), [](const std::string& word) { return parse_number(word).has_value(); });
}

class PreambleReader {
 public:
  explicit PreambleReader(const InputAddress& address) : address_(address), options_(address.text) {}

  Preamble read(const Text& text) {
    Lines lines(text);
    while (const std::optional<std::string_view> line = lines.next()) {
      const LinePlace& place = lines.place();
      if (line->find('\0') != std::string_view::npos)
        refuse({address_.file}, "it is neither HDF5, TIFF, .npy nor text, which are what slabflow reads");
      if (line->starts_with(shape_comment)) read_shape(line->substr(shape_comment.size()));
      if (!address_.dataset.empty() && !found_.column) {
        look_for_column(*line);
        continue;
      }
      split_fields(*line, ' ', fields_);
      if (fields_.empty() || line->find_first_not_of(" \t,;|\"") == std::string_view::npos) continue;
      if (place.number > options_.skip_rows.value_or(0) && (found_.column || starts_rows(*line, place))) {
        found_.first_row = place;
        return std::move(found_);
      }
      if (!found_.column) found_.header = *line;
      header_line_ = place.number;
      ++header_lines_;
    }
    refuse_rowless();
  }

 private:
  Location at(Index line) const { return {fmt::format("{}:{}", address_.file, line)}; }

  /// Those that this line could have, the likeliest first.
  std::string separators_of(std::string_view line) {
    if (options_.separator) return {*options_.separator};
    std::string separators;
    for (const char separator : {';', '\t', '|', ','}) {
      split_fields(line, separator, fields_);
      const bool is_decimal = separator == options_.decimal && line.find('"') == std::string_view::npos;
      if (fields_.size() > 1 && !is_decimal) separators += separator;
    }
    return separators + ' ';
  }

  bool is_number(const Field& field, char separator) const {
    return read_number(field, '.', separator) || read_number(field, ',', separator);
  }

  void read_shape(std::string_view text) {
    found_.shape = {};
    for (const std::string& length : split(trimmed(text), 'x')) {
      const std::optional<HostArray> number = parse_number(length);
      if (number && found_.shape.size() < max_axes) found_.shape.push_back(number->get<Index>());
      if (!number || !is_addressable(found_.shape)) refuse({address_.file}, "'{}' is not a shape", excerpt(text));
    }
  }

  void look_for_column(std::string_view line) {
    line = line.substr(line.starts_with("# ") ? 2 : (line.starts_with('#') ? 1 : 0));
    for (const char separator : separators_of(line)) {
      split_fields(line, separator, fields_);
      const auto count = std::ranges::count(fields_, address_.dataset, &Field::text);
      if (count > 1) refuse({address_.file}, "it has {} columns called '{}'", count, address_.dataset);
      if (count == 1) {
        found_.column = std::ranges::find(fields_, address_.dataset, &Field::text) - fields_.begin();
        while (fields_.back().text.empty()) fields_.pop_back();
        found_.named_fields = std::ssize(fields_);
        found_.separator = separator;
        found_.header = line;
      }
      if (!std::ranges::all_of(fields_, [&](const Field& field) { return is_number(field, separator); }) &&
          names_.size() < 2) {
        names_.clear();
        for (const Field& field : fields_) names_.push_back(excerpt(field.text));
      }
      return;
    }
  }

  /// After skip_rows, whatever comes is a row.
  bool starts_rows(std::string_view line, const LinePlace& place) {
    const std::string separators = separators_of(line);
    for (const char separator : separators) {
      split_fields(line, separator, fields_);
      if (!std::ranges::all_of(fields_, [&](const Field& field) { return is_number(field, separator); })) continue;
      found_.separator = separator;
      if (!options_.skip_rows) check_header(place.number);
      return true;
    }
    found_.separator = separators[0];
    return options_.skip_rows.has_value();
  }

  /// `fields_` are those of the first row.
  void check_header(Index line) {
    const auto is_its_position = [&](const Field& field) { return field.text == std::to_string(&field - &fields_[1]); };
    if (fields_.size() > 2 && fields_[0].text.empty() &&
        std::all_of(fields_.begin() + 1, fields_.end(), is_its_position))
      refuse(at(line), "this looks like a header of column numbers; give skip_rows: {} if it is, or {} if not", line,
             line - 1);

    const size_t width = fields_.size();
    split_fields(found_.header, found_.separator, fields_);
    const auto looks_numeric = [&](const Field& field) {
      return field.text.find_first_of("0123456789") < 2 && std::isalpha(static_cast<unsigned char>(field.text[0])) == 0;
    };
    const auto numeric = static_cast<size_t>(std::ranges::count_if(fields_, looks_numeric));
    const bool is_numbered_title = found_.separator == ' ' && width == 2 && numeric == 1 && !looks_numeric(fields_[0]);
    // A single column has no second field to tell a header by. Under another such line, one with a number is suspect.
    const bool is_dirty_value = width == 1 && header_lines_ > 1 && could_be_a_value(found_.header);
    if (!is_dirty_value && (fields_.size() != width || 2 * numeric < width || is_numbered_title)) return;
    const auto word =
        std::ranges::find_if(fields_, [&](const Field& field) { return !is_number(field, found_.separator); });
    refuse(at(header_line_), "'{}' is not a number; if this line is a header, give skip_rows: {}",
           excerpt(word == fields_.end() ? found_.header : word->text), header_line_);
  }

  [[noreturn]] void refuse_rowless() {
    if (!address_.dataset.empty() && !found_.column)
      refuse({address_.file}, "{}", unknown_name("column", address_.dataset, names_));
    split_fields(found_.header, found_.separator, fields_);
    const auto word =
        std::ranges::find_if(fields_, [&](const Field& field) { return !is_number(field, found_.separator); });
    if (word == fields_.end() || found_.column) refuse({address_.file}, "it holds no row of numbers");
    refuse(at(header_line_), "'{}' is not a number, and no line holds only numbers; {}:NAME reads the one column NAME",
           excerpt(word->text), address_.file);
  }

  const InputAddress& address_;
  const TextOptions& options_;
  Preamble found_;
  std::vector<Field> fields_;
  std::vector<std::string> names_;  ///< of the likeliest header, for a message
  Index header_line_ = 0;
  Index header_lines_ = 0;
};

}  // namespace

Preamble read_preamble(const Text& text, const InputAddress& address) { return PreambleReader(address).read(text); }

}  // namespace slabflow::text_file
