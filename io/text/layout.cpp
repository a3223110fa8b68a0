#include "io/text/layout.hpp"

#include <cstring>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/text/fields.hpp"
#include "io/text/preamble.hpp"

namespace slabflow::text_file {
namespace {

constexpr Index values_per_mark = 1 << 14;

bool is_empty(const Field& field) { return field.text.empty(); }

/// Something that was first seen on a line.
struct Sighting {
  Index line = 0;
  Index field = 0;
  std::string text;
};

/// What the numbers would be if one mark were the decimal one.
struct Reading {
  char decimal;
  bool allowed = true;
  std::optional<Sighting> failure{};
  bool all_whole = true;
  bool exceeds_float64 = false;
  bool exceeds_int64 = false;
  bool has_negative = false;

  bool holds() const { return allowed && !failure; }

  void add(const Number& number) {
    all_whole = all_whole && number.whole;
    exceeds_float64 = exceeds_float64 || number.magnitude > uint64_t{1} << 53;
    exceeds_int64 = exceeds_int64 || number.magnitude > uint64_t{highest<int64_t>} + (number.negative ? 1 : 0);
    has_negative = has_negative || number.negative;
  }

  /// float64, as in NumPy, unless that would lose digits of whole numbers.
  DType dtype() const {
    if (!all_whole || !exceeds_float64 || (exceeds_int64 && has_negative)) return SLABFLOW_FLOAT64;
    return exceeds_int64 ? SLABFLOW_UINT64 : SLABFLOW_INT64;
  }
};

class Survey {
 public:
  Survey(const InputAddress& address, const Preamble& preamble, char separator)
      : address_(address), preamble_(preamble) {
    layout_.separator = separator;
    for (Reading& reading : readings_)
      reading.allowed = address.text.decimal.value_or(reading.decimal) == reading.decimal;
  }

  Layout run(const Text& text) {
    split_fields(preamble_.header, layout_.separator, fields_);
    for (const Field& field : fields_) layout_.names.emplace_back(field.text);
    Lines lines(text, preamble_.first_row);
    while (const std::optional<std::string_view> line = lines.next()) {
      split_fields(*line, layout_.separator, fields_);
      if (!fields_.empty()) add_row(*line, lines.place());
    }
    choose_columns();
    choose_decimal();
    choose_shape();
    return std::move(layout_);
  }

 private:
  Location at(Index line) const { return {fmt::format("{}:{}", address_.file, line)}; }

  void add_row(std::string_view line, const LinePlace& place) {
    const Index filled = fields_.rend() - std::find_if_not(fields_.rbegin(), fields_.rend(), is_empty);
    if (filled == 0 && !hollow_line_) hollow_line_ = place.number;
    if (filled == 0) return;
    if (hollow_line_)
      refuse(at(*hollow_line_), "this row has separators but no values; delete it, or write nan for each");
    if (layout_.rows == 0) layout_.rows_per_mark = std::max<Index>(values_per_mark / filled, 1);
    if (layout_.rows++ % layout_.rows_per_mark == 0) layout_.marks.push_back(place);
    check_width(place.number, filled);

    used_.resize(std::max<size_t>(used_.size(), filled));
    for (Index i = 0; i < std::ssize(fields_); ++i) {
      if (preamble_.column.value_or(i) != i) continue;
      if (is_empty(fields_[i])) first_empty_ = std::min(first_empty_, i);
      if (!is_empty(fields_[i])) add_field(fields_[i], place.number, i);
    }
    if (!could_be_pairs_) return;
    could_be_pairs_ =
        layout_.separator == ',' && filled % 2 == 0 && line.find_first_not_of("0123456789,+-") == line.npos;
    for (Index i = 1; could_be_pairs_ && i < filled; i += 2) {
      could_be_pairs_ = !is_empty(fields_[i]) && fields_[i].text[0] >= '0';
      pads_with_zero_ = pads_with_zero_ || (fields_[i].text.size() > 1 && fields_[i].text[0] == '0');
    }
  }

  /// Rows may differ in length only by empty fields at their ends.
  void check_width(Index line, Index filled) {
    const Index count = std::ssize(fields_);
    if (preamble_.column && (filled > std::ssize(layout_.names) || count < preamble_.named_fields))
      refuse(at(line), "this row has {}, but the header has {}", counted(count, "field"), preamble_.named_fields);
    if (layout_.rows == 1 || count < shortest_.field) shortest_ = {line, count, {}};
    if (filled > longest_.field) longest_ = {line, filled, {}};
    if (shortest_.field >= longest_.field) return;
    const bool is_shortest = shortest_.line == line;
    const Sighting& other = is_shortest ? longest_ : shortest_;
    refuse(at(line), "this row has {}, but line {} has {}{}{}", counted(is_shortest ? count : filled, "value"),
           other.line, other.field,
           layout_.rows == 2 ? fmt::format("; if that line is no row, give skip_rows: {}", other.line) : "",
           layout_.separator == ',' ? R"(; if the commas are decimal ones, give decimal: ",")" : "");
  }

  void add_field(const Field& field, Index line, Index position) {
    used_[position] = true;
    const size_t mark = field.text.find_first_of(".,");
    has_plain_ = has_plain_ || mark == std::string_view::npos;
    std::optional<Sighting>& first =
        mark != std::string_view::npos && field.text[mark] == ',' ? first_comma_ : first_point_;
    if (mark != std::string_view::npos && !first) first = {line, position, std::string(field.text)};
    has_quotes_ = has_quotes_ || field.quoted;
    for (Reading& reading : readings_) {
      if (!reading.holds()) continue;
      const std::optional<Number> number = read_number(field, reading.decimal, layout_.separator);
      if (number) reading.add(*number);
      if (!number) reading.failure = {line, position, excerpt(field.text)};
    }
    if (readings_[0].holds() || readings_[1].holds()) return;
    const bool in_other_style =
        read_number(field, '.', layout_.separator) || read_number(field, ',', layout_.separator);
    refuse(at(line), "'{}' in column {} is not a number{}", excerpt(field.text), position + 1,
           in_other_style ? " with the decimal mark of the others" : "");
  }

  /// A column that is empty throughout and has no name is only a surplus separator.
  void choose_columns() {
    const Index width = std::ssize(used_);
    const auto named = [&](Index i) { return i < std::ssize(layout_.names) && !layout_.names[i].empty(); };
    const bool has_header = std::ssize(layout_.names) >= width && std::ssize(layout_.names) <= shortest_.field;
    for (Index i = 0; i < shortest_.field; ++i) {
      if (preamble_.column ? i == *preamble_.column : (i < width && used_[i]) || (has_header && named(i)))
        layout_.columns.push_back(i);
    }
    const bool under_half_as_many = 2 * std::ssize(layout_.names) == width;
    if (could_be_pairs_ && !address_.text.separator && !address_.text.decimal &&
        (under_half_as_many || pads_with_zero_)) {
      refuse(
          at(preamble_.first_row.number),
          R"(these commas could be separators or decimal ones; give separator: "," or, for one column, decimal: ",")");
    }
    if (!has_header) layout_.names.clear();
  }

  void choose_decimal() {
    const bool either = readings_[0].holds() && readings_[1].holds();
    // Semicolons go with decimal commas, and there a mark before three digits may as well set off thousands.
    const bool with_semicolons = layout_.separator == ';';
    const bool is_clear =
        first_comma_ ? with_semicolons && !has_plain_ && !first_point_ : !(with_semicolons && has_plain_);
    if (const std::optional<Sighting>& seen = first_comma_ ? first_comma_ : first_point_; either && seen && !is_clear)
      refuse(at(seen->line), R"('{}' could have decimals or thousands; give decimal: "." or decimal: ",")", seen->text);

    const Reading& reading = readings_[0].holds() && !(either && first_comma_) ? readings_[0] : readings_[1];
    if (first_comma_ && layout_.separator == ' ' && used_.size() == 1 && !has_quotes_ && !address_.text.decimal) {
      refuse(at(first_comma_->line),
             R"('{}' could be one number or two; give decimal: "," if it is one, or else skip_rows)",
             first_comma_->text);
    }
    layout_.decimal = reading.decimal;
    const bool has_gaps = !layout_.columns.empty() && first_empty_ <= layout_.columns.back();
    layout_.dtype = has_gaps ? SLABFLOW_FLOAT64 : reading.dtype();
  }

  /// Axes of length 1 are dropped, as NumPy drops them.
  void choose_shape() {
    const Index width = std::ssize(layout_.columns);
    if (layout_.rows == 0) refuse({address_.file}, "it holds no row of numbers");
    if (layout_.rows > 1 || preamble_.column) layout_.shape.push_back(layout_.rows);
    if (width > 1) layout_.shape.push_back(width);
    const Coords& stated = preamble_.shape;
    if (stated.empty() || preamble_.column) return;
    if (stated.back() != width || stated.product() != layout_.rows * width) {
      refuse({address_.file}, "it says that its shape is {}, but it has {} of {}", describe(stated),
             counted(layout_.rows, "row"), width);
    }
    layout_.shape = stated;
  }

  const InputAddress& address_;
  const Preamble& preamble_;
  Layout layout_;
  std::vector<Field> fields_;
  std::array<Reading, 2> readings_{Reading{'.'}, Reading{','}};
  std::vector<bool> used_;
  Sighting shortest_;
  Sighting longest_;
  std::optional<Sighting> first_point_;
  std::optional<Sighting> first_comma_;
  std::optional<Index> hollow_line_;
  Index first_empty_ = highest<Index>;
  bool has_plain_ = false;
  bool has_quotes_ = false;
  /// Every second comma could be a decimal one.
  bool could_be_pairs_ = true;
  bool pads_with_zero_ = false;
};

}  // namespace

Layout find_layout(const Text& text, const InputAddress& address) {
  const Preamble preamble = read_preamble(text, address);
  try {
    return Survey(address, preamble, preamble.separator).run(text);
  } catch (const UserError& error) {
    if (preamble.separator != '\t' || address.text.separator || preamble.column) throw;
    // Tabs may also be mere blanks, which line columns up.
    try {
      return Survey(address, preamble, ' ').run(text);
    } catch (const UserError&) {
      throw error;
    }
  }
}

void read_rows(const Text& text, const Layout& layout, Index first, Index count, std::byte* to) {
  Lines lines(text, layout.marks.at(first / layout.rows_per_mark));
  std::vector<Field> fields;
  const auto require = [&](bool holds) {
    if (!holds) fail("line {} has changed during the run", lines.place().number);
  };
  for (Index row = -(first % layout.rows_per_mark); row < count;) {
    const std::optional<std::string_view> line = lines.next();
    require(line.has_value());
    split_fields(*line, layout.separator, fields);
    if (std::ranges::all_of(fields, is_empty) || row++ < 0) continue;
    require(std::ssize(fields) > layout.columns.back());
    for (const Index column : layout.columns) {
      const std::optional<Number> number = read_number(fields[column], layout.decimal, layout.separator);
      require(number.has_value());
      const uint64_t whole = number->negative ? 0 - number->magnitude : number->magnitude;
      const uint64_t bits = layout.dtype == SLABFLOW_FLOAT64 ? bits_as<uint64_t>(number->value) : whole;
      std::memcpy(std::exchange(to, to + sizeof(bits)), &bits, sizeof(bits));
    }
  }
}

}  // namespace slabflow::text_file
