#include "io/text/scanner.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::text_file {
namespace {

constexpr Index longest_field = 16 << 20;
constexpr Index longest_cell_error = 8;

bool is_blank(int c) { return c == ' ' || c == '\t' || c == '\x1a'; }
bool is_line_break(int c) { return c == '\n' || c == '\r'; }

}  // namespace

bool starts_with_cell_error(std::string_view text) {
  constexpr std::array<std::string_view, 10> errors{"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",  "#NAME?",
                                                    "#NUM!", "#NULL!",  "#SPILL!", "#CALC!", "#ERROR!"};
  return text.starts_with('#') &&
         std::ranges::any_of(errors, [&](std::string_view error) { return text.starts_with(error); });
}

void Scanner::start(const TextPlace& place, char separator, Index literal_fields) {
  place_ = place;
  separator_ = separator;
  literal_fields_ = literal_fields;
  state_ = State::open;
}

int Scanner::load(Index offset) {
  // The field that is being scanned has most likely begun within so many bytes.
  constexpr Index kept_before = 256;
  if (offset >= text_.size()) return no_character;
  window_start_ = std::max<Index>(offset - kept_before, 0);
  text_.read(window_start_, window_bytes, window_);
  return static_cast<unsigned char>(window_[offset - window_start_]);
}

std::string_view Scanner::view(Index start, Index end) {
  end = std::min({end, start + longest_text, text_.size()});
  if (end <= start) return {};
  if (start < window_start_ || end > window_start_ + std::ssize(window_)) load(start);
  return std::string_view(window_).substr(start - window_start_, end - start);
}

std::string_view Scanner::line_at(const TextPlace& place) {
  Index end = place.offset;
  while (end < place.offset + longest_text && at(end) != no_character && !is_line_break(at(end))) ++end;
  return view(place.offset, end);
}

bool Scanner::separates(int character) const {
  return separator_ == ' ' ? is_blank(character) : character == separator_;
}

bool Scanner::begins_comment(Index offset) {
  return place_.field >= literal_fields_ && !starts_with_cell_error(view(offset, offset + longest_cell_error));
}

bool Scanner::ends_row(Index offset) {
  const int character = at(offset);
  return character == no_character || is_line_break(character) || (character == '#' && begins_comment(offset));
}

/// Only a field that is quoted as RFC 4180 has it may hold line breaks, so that a stray quote swallows no rows.
std::optional<Index> Scanner::end_of_quoted(Index start) {
  Index breaks = 0;
  Index end = start + 1;
  for (; at(end) != '"' || at(++end) == '"'; ++end) {
    if (at(end) == no_character || end - start > longest_field) return std::nullopt;
    breaks += at(end) == '\n' || (at(end) == '\r' && at(end + 1) != '\n') ? 1 : 0;
  }
  while (is_blank(at(end)) && !separates(at(end))) ++end;
  if ((!separates(at(end)) && !ends_row(end)) || (breaks > 0 && separator_ == ' ')) return std::nullopt;
  place_.line += breaks;
  return end;
}

Index Scanner::end_of_field(Index start) {
  const bool has_quotes = at(start) == '"';
  if (const std::optional<Index> end = has_quotes ? end_of_quoted(start) : std::nullopt) return *end;
  Index end = start;
  if (!has_quotes && start >= window_start_) {
    // Most fields end within the window, and no character that could end one is a digit, a point or a minus.
    const Index window_end = window_start_ + std::ssize(window_);
    while (end < window_end && static_cast<unsigned char>(window_[end - window_start_] - '-') <= '9' - '-') ++end;
  }
  for (bool in_quotes = false; end - start <= longest_field; ++end) {
    const int character = at(end);
    if (in_quotes ? character == no_character || is_line_break(character) : separates(character) || ends_row(end))
      break;
    in_quotes = has_quotes && in_quotes != (character == '"');
  }
  return end;
}

Field Scanner::field_between(Index start, Index end) {
  const Index padded_end = end;
  while (end > start && is_blank(at(end - 1))) --end;
  const bool quoted = end - start >= 2 && at(end - 1) == '"' && at(start) == '"';
  bare_ = bare_ && !quoted && end == padded_end;
  return {quoted ? trimmed(view(start + 1, end - 1)) : view(start, end), quoted, end - start > longest_text};
}

void Scanner::end_row(Index offset, Index field) {
  if (at(offset) != no_character && !is_line_break(at(offset))) comment_field_ = field;
  bare_ = bare_ && !comment_field_;
  while (at(offset) != no_character && !is_line_break(at(offset))) ++offset;
  place_ = {offset + (at(offset) == '\r' && at(offset + 1) == '\n' ? 2 : 1), place_.line + 1, 0};
  state_ = State::open;
}

std::optional<Field> Scanner::next() {
  if (state_ == State::lost) {
    refuse({fmt::format("{}:{}", text_.name(), place_.line)}, "this line goes on for over {} without a separator",
           describe_bytes(longest_field));
  }
  Index start = place_.offset;
  if (state_ == State::row_ended) {
    end_row(start, place_.field - 1);
    return std::nullopt;
  }
  if (place_.field == 0) {
    comment_field_.reset();
    bare_ = true;
    Index first = start;
    while (is_blank(at(first))) ++first;
    if (ends_row(first) || (at(first) == '%' && literal_fields_ == 0)) {
      end_row(first, 0);
      return std::nullopt;
    }
  }
  while (is_blank(at(start)) && (separator_ == ' ' || at(start) != separator_)) ++start;
  bare_ = bare_ && start == place_.offset;
  if (separator_ == ' ' && ends_row(start)) {
    end_row(start, place_.field);
    return std::nullopt;
  }
  const Index end = end_of_field(start);
  state_ = end - start > longest_field ? State::lost : (separates(at(end)) ? State::open : State::row_ended);
  place_.offset = state_ == State::open ? end + 1 : end;
  ++place_.field;
  return field_between(start, end);
}

void Scanner::skip_row() {
  while (next()) {
  }
}

}  // namespace slabflow::text_file
