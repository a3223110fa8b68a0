// The operation calendar. It is part of the graph, since only that knows an array's units.
#include "core/base/cf_time.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

/// Formulas for the year, the month, the day and the day of the year. `a` is the number of the day, as CfTime has it.
/// Each may use those before it, as b, c and d.
using DateFormulas = std::array<std::string, 4>;

DateFormulas for_equal_years(Calendar calendar) {
  if (calendar == Calendar::days_360) return {"a // 360", "a % 360 // 30 + 1", "a % 30 + 1", "a % 360 + 1"};
  const int length = calendar == Calendar::days_365 ? 365 : 366;
  // From March on, the lengths of the months repeat every 153 days.
  const std::string fifths = fmt::format("(5 * ((a + 306) % {}) + 2)", length);
  return {fmt::format("a // {}", length), fmt::format("({} // 153 + 2) % 12 + 1", fifths),
          fmt::format("{} % 153 // 5 + 1", fifths), fmt::format("a % {} + 1", length)};
}

/// By Richards's rules in the Explanatory Supplement to the Astronomical Almanac, third edition, section 15.11.
DateFormulas for_leap_years(Calendar calendar) {
  const auto gregorian = [&](const std::string& test, const std::string& term) {
    return fmt::format("where({}, {}, 0)",
                       calendar == Calendar::standard    ? test
                       : calendar == Calendar::gregorian ? "true"
                                                         : "false",
                       term);
  };
  const std::string quarters =
      fmt::format("(4 * (a + 1401 + {}) + 3)",
                  gregorian(fmt::format("a >= {}", first_gregorian_day), "(4 * a + 274277) // 146097 * 3 // 4 - 38"));
  const std::string fifths = fmt::format("(5 * ({} % 1461 // 4) + 2)", quarters);
  const std::string month = fmt::format("(({} // 153 + 2) % 12 + 1)", fifths);
  const std::string year = fmt::format("({} // 1461 - 4716 + (14 - {}) // 12)", quarters, month);
  // In the other two calendars, the year before 1 is -1.
  const bool has_year_0 = calendar == Calendar::gregorian;
  const std::string past = has_year_0 ? "(b - 1)" : "(b - (b > 0))";
  const std::string new_year = fmt::format("365 * {0} + {0} // 4 + 1721424 + {1}", past,
                                           gregorian("b > 1582", fmt::format("2 - {0} // 100 + {0} // 400", past)));
  return {has_year_0 ? year : fmt::format("{0} - ({0} < 1)", year), month, fmt::format("{} % 153 // 5 + 1", fifths),
          fmt::format("a + 1 - ({})", new_year)};
}

}  // namespace

Results GraphBuilder::calendar(NodeId input) {
  const auto is_time = [](const Axis& axis) { return CfTime::is_time(axis.unit) && axis.has_coordinates(); };
  if (const Annotation& own = graph_[input].annotation; !CfTime::is_time(own.units)) {
    const auto axis = std::ranges::find_if(own.axes, is_time);
    if (std::ranges::count_if(own.axes, is_time) != 1)
      refuse({},
             "calendar finds no single source of times in '{}': the array needs units such as 'days since 2000-01-01', "
             "or exactly one axis whose coordinates have such units",
             graph_[input].label);
    input = coordinates_of(input, static_cast<int>(axis - own.axes.begin()), false);
  }
  const Annotation& own = graph_[input].annotation;
  const CfTime time = CfTime::parse(own.units, own.calendar);
  // Counting whole milliseconds keeps midnight from being rounded into the day before.
  const NodeId moment = formula(
      fmt::format("round(where(isfinite(a), a, 0) * {:#} + {:#})", 1000 * time.unit_seconds, 1000 * time.second),
      {converted(input, SLABFLOW_FLOAT64)}, SLABFLOW_INT64);
  std::vector parts{formula(fmt::format("a // 86400000 + {}", time.day), {moment})};
  for (const std::string& text :
       time.calendar < Calendar::days_365 ? for_leap_years(time.calendar) : for_equal_years(time.calendar))
    parts.push_back(formula(text, parts));
  Results results{{"year", parts[1]},
                  {"month", parts[2]},
                  {"day", parts[3]},
                  {"hour", formula("a // 3600000 % 24", {moment})},
                  {"dayofyear", parts[4]}};
  for (NamedNode& result : results) {
    result.node = formula("where(isfinite(a), b, -1)", {input, result.node}, SLABFLOW_INT32);
    graph_.nodes[result.node].annotation.long_name = result.name;
  }
  const NodeId elapsed =
      formula(fmt::format("a * {:#} / 86400", time.unit_seconds), {converted(input, SLABFLOW_FLOAT64)});
  graph_.nodes[elapsed].annotation.units = "days";
  results.push_back({"elapsed", elapsed});
  return results;
}

}  // namespace slabflow
