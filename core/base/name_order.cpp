#include "core/base/name_order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace slabflow {
namespace {

/// A run of digits in a name, with the text since the run before. The last one of a name has no digits.
struct Numeral {
  std::string_view before;  ///< without the sign
  std::string_view sign;
  std::string_view digits;
  /// The name up to here without its numbers and signs, which is the same for numerals that mean the same.
  std::string place;
};

std::vector<Numeral> numerals_in(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  std::vector<Numeral> numerals;
  std::string place;
  do {
    const size_t start = std::min(name.find_first_of(digits), name.size());
    const size_t end = std::min(name.find_first_not_of(digits, start), name.size());
    const size_t signs = start > 0 && start < end && (name[start - 1] == '-' || name[start - 1] == '+') ? 1 : 0;
    (place += name.substr(0, start - signs)) += '0';
    numerals.push_back(
        {name.substr(0, start - signs), name.substr(start - signs, signs), name.substr(start, end - start), place});
    name.remove_prefix(end);
  } while (!numerals.back().digits.empty());
  return numerals;
}

/// Makes keys that sort as text in the way that the names are meant.
class SortKeys {
 public:
  explicit SortKeys(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      for (const Numeral& numeral : numerals_in(name)) {
        if (!numeral.digits.empty()) seen_[numeral.place] |= numeral.sign == "-" ? with_dash : without_dash;
      }
    }
  }

  bool is_negative(const Numeral& numeral) const { return numeral.sign == "-" && has_signs(numeral); }

  /// A whole number becomes its length and its significant digits. With `decimals`, digits after a point stay as they
  /// are. The digits of a negative number are complemented, so that the greater magnitude comes first.
  std::string of(const std::string& name, bool decimals) const {
    const std::vector<Numeral> numerals = numerals_in(name);
    std::string key;
    for (size_t i = 0; i + 1 < numerals.size(); ++i) {
      const Numeral& numeral = numerals[i];
      key += numeral.before;
      if (numeral.sign == "-" || !has_signs(numeral)) key += numeral.sign;
      const std::string_view whole =
          numeral.digits.substr(std::min(numeral.digits.find_first_not_of('0'), numeral.digits.size()));
      std::string number = fmt::format("{:04}{}", whole.size(), whole);
      if (decimals) {
        const Numeral& next = numerals[i + 1];
        const bool has_fraction = next.before == "." && next.sign.empty() && !next.digits.empty();
        number += fmt::format("{:0<20}", has_fraction ? numerals[++i].digits : "");
      }
      for (const char digit : number) key += is_negative(numeral) ? static_cast<char>('0' + '9' - digit) : digit;
    }
    return key += numerals.back().before;
  }

 private:
  static constexpr int with_dash = 1;
  static constexpr int without_dash = 2;

  bool has_signs(const Numeral& numeral) const { return seen_.at(numeral.place) == (with_dash | without_dash); }

  std::map<std::string, int> seen_;
};

}  // namespace

NameOrder::NameOrder(std::vector<std::string> unordered) {
  const SortKeys keys(unordered);
  std::vector<std::pair<std::string, std::string>> keyed;
  keyed.reserve(unordered.size());
  for (std::string& name : unordered) {
    std::string key = keys.of(name, false);
    keyed.emplace_back(std::move(key), std::move(name));
  }
  std::ranges::sort(keyed);
  std::string last_as_decimal;
  for (auto& [key, name] : keyed) {
    const auto is_negative = [&](const Numeral& numeral) { return keys.is_negative(numeral); };
    if (!negative && std::ranges::any_of(numerals_in(name), is_negative)) negative = name;
    std::string as_decimal = keys.of(name, true);
    if (!doubtful && as_decimal < last_as_decimal) doubtful = {names.back(), name};
    last_as_decimal = std::move(as_decimal);
    names.push_back(std::move(name));
  }
}

}  // namespace slabflow
