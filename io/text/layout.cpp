// Surveys a text in one pass over its rows. It checks their widths, learns the notation of their numbers, leaves
// bookmarks for later reads, and notes the rows that a user should be warned of.
#include "io/text/layout.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/read/chunked_source.hpp"
#include "io/text/marked_rows.hpp"
#include "io/text/notation.hpp"

namespace slabflow::text_file {
namespace {

/// What is known of a row once all its fields have passed.
struct Row {
  TextPlace place;
  Index count = 0;
  Index filled = 0;  ///< the fields after these are empty
  Index first_gap = highest<Index>;
  /// The first field at an odd position that could not be the decimals of the one before it.
  Index first_not_decimals = highest<Index>;
  bool has_only_digits = true;
  std::optional<std::string> mistake{};
  std::optional<std::string> summary_label{};
};

/// The rows that a remark is about: how many there are, and one of them.
struct Oddity {
  Index rows = 0;
  Index line = 0;
  std::string text{};
};

class Survey {
 public:
  Survey(const Text& text, const TextAddress& address, const Preamble& preamble)
      : address_(address), scanner_(text), notation_(address, preamble.separator) {
    layout_.preamble = preamble;
  }

  Layout run() {
    scanner_.start(preamble_.first_row, preamble_.separator);
    while (!scanner_.at_end()) {
      const TextPlace place = scanner_.place();
      const size_t bookmarks = layout_.bookmarks.size();
      if (layout_.rows % rows_per_bookmark_ == 0) layout_.bookmarks.push_back({place, layout_.rows});
      Row row = scan_row(0);
      if (column_ && scanner_.comment_field().value_or(highest<Index>) < column_->position) row = reconsider(row);
      if (row.filled > 0) add_row(row);
      if (row.filled == 0) layout_.bookmarks.resize(bookmarks);
      if (row.filled == 0 && row.count > 0 && layout_.rows > 0 && !valueless_line_) valueless_line_ = place.line;
    }
    choose_columns();
    const auto [decimal, dtype] = notation_.choose(used_.size() == 1);
    layout_.decimal = decimal;
    layout_.info.dtype = first_gap_ < std::ssize(layout_.is_read) ? SLABFLOW_FLOAT64 : dtype;
    choose_shape();
    count_values_before_bookmarks();
    make_remarks();
    return std::move(layout_);
  }

 private:
  Location at(Index line) const { return {fmt::format("{}:{}", address_.file, line)}; }

  static void note(Oddity& oddity, Index line, std::string_view text) {
    oddity = {oddity.rows + 1, line, excerpt(text)};
  }

  Row scan_row(Index literal_fields) {
    Row row{scanner_.place()};
    scanner_.start(row.place, preamble_.separator, literal_fields);
    for (TextPlace place = row.place; const std::optional<Field> field = scanner_.next(); place = scanner_.place()) {
      if (!column_ && place.field > 0 && place.field % fields_per_bookmark == 0)
        layout_.bookmarks.push_back({place, layout_.rows});
      if (!column_ || column_->position == place.field) {
        add_value(*field, place, row);
      } else if (row.filled == 0 && is_summary_label(field->text)) {
        row.summary_label = field->text;
      }
      if (scanner_.place().line > place.line && hides_a_row(field->text))
        note(swallowed_rows_, place.line, field->text);
      if (could_be_pairs_) look_for_pairs(field->text, row);
      ++row.count;
      if (!field->text.empty()) row.filled = row.count;
    }
    return row;
  }

  /// Whether a line in a field ends with a separator and a number, as rows do that stray quotes have joined.
  bool hides_a_row(std::string_view text) const {
    return std::ranges::any_of(split(text, '\n'), [&](const std::string& line) {
      const size_t mark = line.rfind(preamble_.separator);
      return mark != std::string::npos && parse_number(trimmed(line.substr(mark + 1)));
    });
  }

  void add_value(const Field& field, const TextPlace& place, Row& row) {
    if (field.text.empty()) {
      row.first_gap = std::min(row.first_gap, place.field);
      return;
    }
    if (std::ssize(used_) <= place.field) used_.resize(place.field + 1);
    used_[place.field] = true;
    if (!row.mistake) row.mistake = notation_.add(field, place);
    if (starts_with_cell_error(field.text) && field.text != "#N/A") note(cell_errors_, place.line, field.text);
  }

  /// Whether every second comma could be a decimal one.
  void look_for_pairs(std::string_view text, Row& row) {
    row.has_only_digits = row.has_only_digits && text.find_first_not_of("0123456789+-") == std::string_view::npos;
    if (row.count % 2 == 0) return;
    if (text.empty() || text[0] < '0') row.first_not_decimals = std::min(row.first_not_decimals, row.count);
    pads_with_zero_ = pads_with_zero_ || (text.size() > 1 && text[0] == '0');
  }

  /// Looks again at a row that a comment cuts short before its wanted field. It is data if the other rows have labels
  /// too.
  Row reconsider(const Row& cut) {
    const TextPlace next_row = scanner_.place();
    const LiteralRow literal = read_literally(scanner_, cut.place, preamble_);
    if (literal != LiteralRow::unlike_the_header && !labels_) labels_ = find_labels(scanner_, preamble_);
    if (literal == LiteralRow::with_a_number && labels_ == Labels::all) {
      note(marked_rows_, cut.place.line, scanner_.line_at(cut.place));
      scanner_.start(cut.place, preamble_.separator);
      return scan_row(column_->position);
    }
    if (literal != LiteralRow::unlike_the_header && labels_ != Labels::none)
      note(doubtful_comments_, cut.place.line, scanner_.line_at(cut.place));
    scanner_.start(next_row, preamble_.separator);
    return cut;
  }

  void add_row(const Row& row) {
    if (valueless_line_)
      refuse(at(*valueless_line_), "this row has separators but no values; delete it, or write nan for each");
    if (layout_.rows++ == 0) rows_per_bookmark_ = std::max<Index>(fields_per_bookmark / row.filled, 1);
    check_width(row);
    if (row.mistake) throw UserError(at(row.place.line), *row.mistake);
    if (std::ssize(used_) < row.filled) used_.resize(row.filled);
    first_gap_ = std::min(first_gap_, row.first_gap);
    if (row.summary_label) note(summaries_, row.place.line, *row.summary_label);
    could_be_pairs_ = could_be_pairs_ && preamble_.separator == ',' && row.filled % 2 == 0 && row.has_only_digits &&
                      scanner_.was_bare() && row.first_not_decimals >= row.filled;
  }

  /// Rows may differ in length only by empty fields at their ends.
  void check_width(const Row& row) {
    const Index line = row.place.line;
    if (column_ && !column_->fits(row.count, row.filled))
      refuse(at(line), "this row has {}, but the header has {}", counted(row.count, "field"), column_->named_fields);
    if (layout_.rows == 1 || row.count < shortest_.field) shortest_ = {0, line, row.count};
    if (row.filled > longest_.field) longest_ = {0, line, row.filled};
    if (shortest_.field >= longest_.field) return;
    const bool is_shortest = shortest_.line == line;
    const TextPlace& other = is_shortest ? longest_ : shortest_;
    refuse(at(line), "this row has {}, but line {} has {}{}{}", counted(is_shortest ? row.count : row.filled, "value"),
           other.line, other.field,
           layout_.rows == 2 ? fmt::format("; if that line is not a row of data, give skip_rows: {}", other.line) : "",
           preamble_.separator == ',' ? R"(; if the commas are decimal marks, give decimal: ",")" : "");
  }

  /// A column that is empty throughout and has no name is only a surplus separator.
  void choose_columns() {
    std::vector<bool> is_named;
    if (preamble_.header) scanner_.start(*preamble_.header, preamble_.separator);
    while (const std::optional<Field> name = preamble_.header ? scanner_.next() : std::nullopt)
      is_named.push_back(!name->text.empty());
    const bool has_header = is_named.size() >= used_.size() && std::ssize(is_named) <= shortest_.field;
    for (Index i = 0; i < shortest_.field; ++i) {
      const bool has_name = has_header && i < std::ssize(is_named) && is_named[i];
      layout_.is_read.push_back(column_ ? i == column_->position : (i < std::ssize(used_) && used_[i]) || has_name);
    }
    while (!layout_.is_read.empty() && !layout_.is_read.back()) layout_.is_read.pop_back();
    layout_.width = std::count(layout_.is_read.begin(), layout_.is_read.end(), true);
    if (layout_.rows == 0) refuse({address_.file}, "the file holds no row of numbers");
    const bool under_half_as_many = 2 * is_named.size() == used_.size();
    if (could_be_pairs_ && !address_.text.separator && !address_.text.decimal &&
        (under_half_as_many || pads_with_zero_)) {
      refuse(at(layout_.bookmarks[0].place.line),
             R"(these commas could separate columns or be decimal marks; )"
             R"(give the input separator: "," for columns, or decimal: "," for one column)");
    }
    if (!has_header) layout_.preamble.header.reset();
  }

  /// Axes of length 1 are dropped, as NumPy drops them.
  void choose_shape() {
    Coords& shape = layout_.info.shape;
    if (layout_.rows > 1 || column_) shape.push_back(layout_.rows);
    if (layout_.width > 1) shape.push_back(layout_.width);
    if (const Coords& stated = preamble_.shape; !stated.empty() && !column_) {
      if (stated.back() != layout_.width || stated.product() != layout_.rows * layout_.width) {
        refuse({address_.file},
               "the comment at the top of the file says that its shape is {}, but it has {} of {} values",
               describe(stated), counted(layout_.rows, "row"), layout_.width);
      }
      shape = stated;
    }
    layout_.info.chunk = contiguous_chunk(shape, std::min(rows_per_bookmark_ * layout_.width, fields_per_bookmark));
  }

  /// Until the columns are chosen, a bookmark counts rows.
  void count_values_before_bookmarks() {
    std::vector<Index> read_before{0};
    for (Index field = 0; field < std::ssize(layout_.is_read); ++field) {
      if (field % fields_per_bookmark == 0) read_before.push_back(read_before.back());
      read_before.back() += layout_.is_read[field] ? 1 : 0;
    }
    for (Bookmark& bookmark : layout_.bookmarks) {
      const Index stretch = std::min(bookmark.place.field / fields_per_bookmark, std::ssize(read_before) - 1);
      bookmark.values_before = bookmark.values_before * layout_.width + read_before[stretch];
    }
  }

  void make_remarks() {
    const auto warn = [&](const Oddity& oddity, const char* doubt) {
      if (oddity.rows == 0) return;
      const std::string others = oddity.rows > 1 ? fmt::format(" (and {} like it)", oddity.rows - 1) : "";
      layout_.info.remark(Remark::Kind::warning, at(oddity.line).file,
                          fmt::format("'{}'{} {}", oddity.text, others, doubt));
    };
    warn(marked_rows_,
         "is read as a row of data, since the other rows begin with words too; if it is a comment, delete it");
    warn(doubtful_comments_, "is taken for a comment and skipped; if it is a row of data, put its label in quotes");
    warn(summaries_,
         "begins a row that looks like a summary of the others, but is read as data; if it is a summary, delete it, or "
         "leave it out with 'select'");
    warn(swallowed_rows_,
         "is read as one field, since a pair of quotes encloses several lines; if those lines are rows of data, remove "
         "the quotes");
    warn(cell_errors_, "is read as NaN");
    // Spreadsheets pad a table with such rows, but pandas writes a row of NaN in the same way.
    for (const std::optional<Index>& line : {preamble_.valueless_line, valueless_line_}) {
      if (line)
        layout_.info.remark(Remark::Kind::notice, at(*line).file,
                            "this row has separators but no values, and is skipped; if it is a row of data, write nan "
                            "for each value");
    }
    layout_.has_marked_rows = marked_rows_.rows > 0;
    layout_.info.differs_from_0_1_0 = marked_rows_.rows + cell_errors_.rows > 0;
  }

  const TextAddress& address_;
  Layout layout_;
  const Preamble& preamble_ = layout_.preamble;
  const std::optional<NamedColumn>& column_ = preamble_.column;
  Scanner scanner_;
  Notation notation_;
  std::vector<bool> used_;
  Index rows_per_bookmark_ = 1;
  /// The row with the fewest fields, and the row with the most that are filled. `field` is their number here.
  TextPlace shortest_;
  TextPlace longest_;
  std::optional<Index> valueless_line_;
  Index first_gap_ = highest<Index>;
  bool could_be_pairs_ = true;
  bool pads_with_zero_ = false;
  std::optional<Labels> labels_;
  Oddity marked_rows_;
  Oddity doubtful_comments_;
  Oddity summaries_;
  Oddity swallowed_rows_;
  Oddity cell_errors_;
};

}  // namespace

Layout find_layout(const Text& text, const TextAddress& address) {
  Preamble preamble = read_preamble(text, address);
  try {
    return Survey(text, address, preamble).run();
  } catch (const UserError& error) {
    if (preamble.separator != '\t' || address.text.separator || preamble.column) throw;
    // Tabs may also be mere blanks, which line columns up.
    preamble.separator = ' ';
    try {
      return Survey(text, address, preamble).run();
    } catch (const UserError&) {
      throw error;
    }
  }
}

}  // namespace slabflow::text_file
