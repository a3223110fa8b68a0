#include "io/text/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "core/base/text.hpp"

namespace slabflow::text_file {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<Number> read_word(std::string_view text) {
  constexpr size_t longest_word = 8;
  const std::string word = lower_case(text.substr(0, longest_word));
  if (word == "true" || word == "false")
    return Number{word == "true" ? 1.0 : 0.0, true, false, word == "true" ? 1U : 0U};
  if (starts_with_cell_error(text) && (text.ends_with('!') || text.ends_with('?'))) return Number{NAN};
  for (const char* missing : {"", "na", "n/a", "#n/a", "null", "none"}) {
    if (word == missing) return Number{NAN};
  }
  return std::nullopt;
}

/// Reads a number that is written in the form that C++ parses.
std::optional<Number> read_plain(std::string_view text) {
  Number number;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number.value);
  if (text.empty() || stop != end) return std::nullopt;
  number.negative = text[0] == '-';
  if (error == std::errc::result_out_of_range) {
    const size_t exponent = text.find_first_of("eE");
    if (exponent == std::string_view::npos) return std::nullopt;
    number.value = std::copysign(text[exponent + 1] == '-' ? 0 : HUGE_VAL, number.negative ? -1 : 1);
  }
  const auto digits = std::from_chars(text.data() + (number.negative ? 1 : 0), end, number.magnitude);
  number.whole = digits.ptr == end && digits.ec == std::errc{};
  return number;
}

size_t group_mark_length(std::string_view text, char decimal, bool allows_space) {
  if (text.empty()) return 0;
  if (text[0] == (decimal == '.' ? ',' : '.') || text[0] == '\'' || (text[0] == ' ' && allows_space)) return 1;
  // No-break, narrow and thin spaces, and a typographic apostrophe; and the first in Latin-1.
  for (const std::string_view mark : {"\u00a0", "\u202f", "\u2009", "\u2019", "\xa0"}) {
    if (text.starts_with(mark)) return mark.size();
  }
  return 0;
}

std::optional<Number> read_written(std::string_view text, char decimal, bool allows_space) {
  constexpr std::string_view minus_sign = "\u2212";
  std::string plain = text.starts_with('-') || text.starts_with(minus_sign) ? "-" : "";
  if (!plain.empty() || text.starts_with('+')) text.remove_prefix(text.starts_with(minus_sign) ? minus_sign.size() : 1);
  if (text.starts_with('-')) return std::nullopt;
  const auto take_digits = [&] {
    const auto count = static_cast<size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
    plain += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  const bool starts_with_zero = text.starts_with('0');
  const size_t leading = take_digits();
  while (const size_t mark = group_mark_length(text, decimal, allows_space)) {
    text.remove_prefix(mark);
    if (leading == 0 || leading > 3 || starts_with_zero || take_digits() != 3) return std::nullopt;
  }
  for (const char c : text) {
    if (c == '.' && decimal != '.') return std::nullopt;
    // Fortran writes the exponent of a double with a D.
    plain += c == decimal ? '.' : (c == 'D' || c == 'd' ? 'e' : c);
  }
  return read_plain(plain);
}

}  // namespace

std::optional<Number> read_number(const Field& field, char decimal, char separator) {
  if (field.cut) return std::nullopt;
  std::optional<Number> number = decimal == '.' ? read_plain(field.text) : std::nullopt;
  if (!number) number = read_written(field.text, decimal, field.quoted || separator == ';');
  return number ? number : read_word(field.text);
}

bool is_number(const Field& field, char separator) {
  return read_number(field, '.', separator) || read_number(field, ',', separator);
}

}  // namespace slabflow::text_file
