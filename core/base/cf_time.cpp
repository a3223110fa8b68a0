#include "core/base/cf_time.hpp"

#include <cmath>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow {
namespace {

Calendar calendar_named(const std::string& name) {
  const std::map<std::string, Calendar> known{
      {"", Calendar::standard},          {"standard", Calendar::standard},
      {"gregorian", Calendar::standard}, {"proleptic_gregorian", Calendar::gregorian},
      {"utc", Calendar::gregorian},      {"tai", Calendar::gregorian},
      {"julian", Calendar::julian},      {"noleap", Calendar::days_365},
      {"365_day", Calendar::days_365},   {"all_leap", Calendar::days_366},
      {"366_day", Calendar::days_366},   {"360_day", Calendar::days_360}};
  const auto found = known.find(lower_case(trimmed(name)));
  if (found == known.end()) refuse({}, "'{}' is no calendar of the CF conventions that has dates", excerpt(name));
  return found->second;
}

double seconds_in(std::string unit, Calendar calendar) {
  const std::map<std::string, double> known{{"nanosecond", 1e-9},
                                            {"microsecond", 1e-6},
                                            {"millisecond", 1e-3},
                                            {"msec", 1e-3},
                                            {"ms", 1e-3},
                                            {"second", 1},
                                            {"sec", 1},
                                            {"s", 1},
                                            {"minute", 60},
                                            {"min", 60},
                                            {"hour", 3600},
                                            {"hr", 3600},
                                            {"h", 3600},
                                            {"day", 86400},
                                            {"d", 86400},
                                            {"week", 7 * 86400}};
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  if (known.contains(unit)) return known.at(unit);
  if (unit == "month" && calendar == Calendar::days_360) return 30 * 86400;
  if (unit == "common_year" && calendar == Calendar::days_365) return 365 * 86400;
  refuse({}, "time cannot be counted in '{}s', which have no one length in this calendar", excerpt(unit));
}

Index day_number(Calendar calendar, Index year, Index month, Index day) {
  if (calendar == Calendar::days_360) return 360 * year + 30 * (month - 1) + day - 1;
  // A year that begins in March ends with its leap day.
  if (year < 0 && (calendar == Calendar::standard || calendar == Calendar::julian)) ++year;
  const Index years = year - (month < 3 ? 1 : 0);
  const Index in_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
  if (calendar == Calendar::days_365) return 365 * years + in_year + 59;
  if (calendar == Calendar::days_366) return 366 * years + in_year + 60;
  const Index julian = 365 * years + floor_div(years, 4) + in_year + 1721118;
  const Index gregorian = julian + 2 - floor_div(years, 100) + floor_div(years, 400);
  const bool is_gregorian =
      calendar == Calendar::gregorian || (calendar == Calendar::standard && gregorian >= first_gregorian_day);
  return is_gregorian ? gregorian : julian;
}

/// Takes the parts of a date from the front of a text.
class DateText {
 public:
  explicit DateText(std::string_view text) : rest_(text) {}

  bool has_ended() const { return rest_.empty(); }
  bool skips(std::string_view word) {
    const bool is_there = rest_.starts_with(word);
    if (is_there) rest_ = trimmed(rest_.substr(word.size()));
    return is_there;
  }
  /// -1 if there is none.
  double number(const char* characters = "0123456789") {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of(characters));
    const std::optional<HostArray> value = parse_number(digits);
    return value && value->get<double>() < 1e9 && skips(digits) ? value->get<double>() : -1;
  }

 private:
  std::string_view rest_;
};

}  // namespace

CfTime CfTime::parse(const std::string& units, const std::string& calendar) {
  const std::string text = lower_case(trimmed(units));
  const size_t since = text.find(" since ");
  if (since == std::string::npos) refuse({}, "'{}' does not count time since a date", excerpt(units));
  CfTime time{calendar_named(calendar)};
  time.unit_seconds = seconds_in(std::string(trimmed(text.substr(0, since))), time.calendar);

  DateText date(trimmed(std::string_view(text).substr(since + 7)));
  const double era = date.skips("-") ? -1 : 1;
  const double year = date.number();
  // Digits without dashes, such as 19500101, are no year.
  const double month = date.skips("-") ? date.number() : (year < 10'000 ? 1 : -1);
  const double day = date.skips("-") ? date.number() : 1;
  date.skips("t");
  const double hour = std::max(date.number(), 0.0);
  const double minute = date.skips(":") ? date.number() : 0;
  const double second = date.skips(":") ? date.number("0123456789.") : 0;
  for (const char* utc : {"z", "utc", "gmt"}) date.skips(utc);
  const double east = date.skips("-") ? -1 : 1;
  date.skips("+");
  const double zone = std::max(date.number(), 0.0);
  const double zone_minutes =
      date.skips(":") ? 60 * zone + date.number() : (zone < 100 ? 60 * zone : zone - 40 * std::floor(zone / 100));
  if (!date.has_ended() || year < 0 || month < 1 || month > 12 || day < 1 || day > 31 || hour > 24 || minute < 0 ||
      second < 0)
    refuse({}, "the date in '{}' is not written as 1970-01-01 00:00:00", excerpt(units));
  time.day = day_number(time.calendar, convert<Index>(era * year), convert<Index>(month), convert<Index>(day));
  time.second = 3600 * hour + 60 * (minute - east * zone_minutes) + second;
  return time;
}

}  // namespace slabflow
