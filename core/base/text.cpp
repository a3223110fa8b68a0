#include "core/base/text.hpp"

#include <cctype>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <span>

#include "core/base/error.hpp"

namespace slabflow {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_continuation(char c) { return (c & 0xc0) == 0x80; }
char lower(char c) { return static_cast<char>(std::tolower(static_cast<unsigned char>(c))); }

/// Edits between two names, ignoring case, where swapping neighbours is one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t changed = lower(a[i - 1]) == lower(b[j - 1]) ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + changed});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

/// How unlikely it is that someone typed `typed` for `meant`; nothing if it is more likely another word. A third of the
/// letters may be wrong, or `typed` may be a whole part of the name, as `gaussian` is of `gaussian_filter`.
std::optional<size_t> cost_as_slip(std::string_view typed, std::string_view meant) {
  constexpr size_t longest_compared = 200;
  typed = typed.substr(0, longest_compared);
  meant = meant.substr(0, longest_compared);
  const size_t edits = edit_distance(typed, meant);
  // Among words of three letters, one other letter makes another word, as in `sin` and `min`.
  const bool is_other_word =
      typed.size() <= 3 && meant.size() <= 3 && edits > 0 && !std::ranges::is_permutation(typed, meant);
  if (3 * edits <= std::max(typed.size(), meant.size()) && !is_other_word) return edits;
  const bool is_part = typed.size() >= 3 && (meant.starts_with(typed) || meant.ends_with(typed));
  return is_part ? std::optional(edits) : std::nullopt;
}

template <class T>
std::optional<HostArray> parse_whole_text(const std::string& text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return HostArray::scalar(value);
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), lower);
  return lowered;
}

std::string excerpt(std::string_view text) {
  size_t length = std::min<size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && is_continuation(text[length])) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return length < text.size() ? shown + "..." : shown;
}

std::string table_of(const std::vector<std::vector<std::string>>& rows) {
  const auto width_of = [](const std::string& cell) {
    return cell.size() - std::ranges::count_if(cell, is_continuation);
  };
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += row[i] + std::string(widths[i] - width_of(row[i]) + 2, ' ');
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, [](char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

std::optional<HostArray> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool separates =
        text[i] == '_' && i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) && is_digit(text[i + 1]);
    if (!separates) plain += text[i];
  }
  if (plain.find_first_not_of("0123456789+-.eE") != std::string::npos) return std::nullopt;
  if (auto whole = parse_whole_text<int64_t>(plain)) return whole;
  if (auto large = parse_whole_text<uint64_t>(plain)) return large;
  return parse_whole_text<double>(plain);
}

Index parse_bytes(std::string_view text) {
  const size_t digits_end = std::min(text.find_first_not_of("0123456789._"), text.size());
  const std::optional<HostArray> number = parse_number(text.substr(0, digits_end));
  const std::string unit = lower_case(trimmed(text.substr(digits_end)));
  double scale = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (number && (unit == prefix || unit == prefix + "b" || unit == prefix + "ib")) {
      const auto bytes = convert<Index>(number->get<double>() * scale);
      if (bytes > 0) return bytes;
    }
    scale *= 1024;
  }
  refuse({}, "'{}' is not a size; write one such as 256M or 8G", text);
}

std::string describe_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.1f} {}", bytes, units[unit]);
}

DType parse_dtype(std::string_view name) {
  std::vector<std::string> names;
  for (int number = 0; number < dtype_count; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (name == name_of(dtype)) return dtype;
    names.emplace_back(name_of(dtype));
  }
  throw UserError(unknown_name("type", name, names));
}

std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& valid,
                         std::string_view where_listed) {
  constexpr size_t most_listed = 16;
  std::string message = fmt::format("unknown {} '{}'", what, name);
  if (valid.empty()) return message + "; there are none";
  const auto cost = [&](const std::string& other) { return cost_as_slip(name, other).value_or(highest<size_t>); };
  const std::string& nearest = *std::ranges::min_element(valid, {}, cost);
  const bool is_close = cost_as_slip(name, nearest).has_value();
  if (is_close) message += fmt::format("; did you mean '{}'?", nearest);
  if (valid.size() <= most_listed) return message + fmt::format(" (valid: {})", fmt::join(valid, ", "));
  if (is_close) return message;
  if (!where_listed.empty()) return fmt::format("{}; {}", message, where_listed);
  return message + fmt::format(" (valid: {}, ...)", fmt::join(std::span(valid).first(most_listed), ", "));
}

size_t position_among(const std::vector<std::string>& words, const std::string& word, const char* what) {
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) throw UserError(unknown_name(what, word, words));
  return found - words.begin();
}

std::string counted(Index count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular) : fmt::format("{} {}", count, plural);
}

std::optional<std::string> environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace slabflow
