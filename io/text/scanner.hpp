// Takes a text field by field, through a small window, so that a row may have any length.
#pragma once

#include <optional>
#include <string_view>

#include "io/text/text_in_file.hpp"

namespace slabflow::text_file {

/// Where a field begins.
struct TextPlace {
  Index offset = 0;
  Index line = 1;
  Index field = 0;  ///< its position in its row
};

struct Field {
  std::string_view text;  ///< without quotes and surrounding blanks; it lasts until the scanner is used again
  bool quoted = false;
  bool cut = false;  ///< `text` is only its beginning
};

/// Lines may end in LF, CR LF or CR. A row is a line, unless a field in quotes holds line breaks, which it cannot where
/// blanks are the separator. A comment is left out, so a row may have no fields.
class Scanner {
 public:
  explicit Scanner(const Text& text) : text_(text) {}

  /// A space as the separator stands for any run of blanks. In the first `literal_fields` fields of a row, `#` and `%`
  /// are text, and begin no comment.
  void start(const TextPlace& place, char separator, Index literal_fields = 0);
  /// Gives the next field, or nothing at the end of a row, after which the next row begins. Throws UserError after a
  /// field that has no end within the limit.
  std::optional<Field> next();
  /// Goes to the next row.
  void skip_row();

  const TextPlace& place() const { return place_; }
  bool at_end() const { return place_.field == 0 && place_.offset >= text_.size(); }
  /// Whether another field follows the one that was last given. With blanks as the separator, true only means that one
  /// may follow.
  bool has_more() const { return state_ == State::open; }
  /// The position of the field in which a comment has ended the last row.
  std::optional<Index> comment_field() const { return comment_field_; }
  /// Whether the last row was nothing but fields and separators, with no quotes, blanks or comment.
  bool was_bare() const { return bare_; }
  /// The line that begins here, or its beginning if it is very long. It lasts as a field's text does.
  std::string_view line_at(const TextPlace& place);

  static constexpr Index window_bytes = 64 << 10;
  /// A field's text and a line are cut to this length.
  static constexpr Index longest_text = 32 << 10;

 private:
  enum class State { open, row_ended, lost };
  static constexpr int no_character = -1;

  int at(Index offset) {
    const auto in_window = static_cast<size_t>(offset - window_start_);
    return in_window < window_.size() ? static_cast<unsigned char>(window_[in_window]) : load(offset);
  }
  int load(Index offset);
  std::string_view view(Index start, Index end);
  bool separates(int character) const;
  bool begins_comment(Index offset);
  bool ends_row(Index offset);
  std::optional<Index> end_of_quoted(Index start);
  Index end_of_field(Index start);
  Field field_between(Index start, Index end);
  void end_row(Index offset, Index field);

  const Text& text_;
  std::string window_;
  Index window_start_ = 0;
  TextPlace place_;
  char separator_ = ' ';
  Index literal_fields_ = 0;
  State state_ = State::open;
  std::optional<Index> comment_field_;
  bool bare_ = true;
};

/// What spreadsheets write for a formula that has no value, such as `#DIV/0!`. It begins no comment.
bool starts_with_cell_error(std::string_view text);

}  // namespace slabflow::text_file
