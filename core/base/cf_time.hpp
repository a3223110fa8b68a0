// Time as the CF conventions count it: in some unit since a date, in one of several calendars.
#pragma once

#include <optional>
#include <string>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// `standard` is Julian up to 4 October 1582, and Gregorian from the next day, 15 October.
enum class Calendar { standard, gregorian, julian, days_365, days_366, days_360 };

/// The Julian day number of 15 October 1582.
inline constexpr Index first_gregorian_day = 2299161;

struct CfTime {
  Calendar calendar = Calendar::standard;
  double unit_seconds = 1;
  /// The date that times count from: its Julian day number or, where all years are alike, the days since year 0
  /// began.
  Index day = 0;
  double second = 0;  ///< of that day, in UTC

  static bool is_time(const std::string& units) { return units.find(" since ") != std::string::npos; }
  /// An empty calendar is the standard one. Throws UserError, without a place.
  static CfTime parse(const std::string& units, const std::string& calendar);

  /// The count that stands for the same moment as `count` does in `other`, which has the same calendar.
  double converted(double count, const CfTime& other) const {
    const double between = static_cast<double>(other.day - day) * 86400 + (other.second - second);
    return (count * other.unit_seconds + between) / unit_seconds;
  }
};

}  // namespace slabflow
