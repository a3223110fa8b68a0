// The options that say which values a picture or a plot shows.
#pragma once

#include <optional>

#include "core/base/format_options.hpp"

namespace slabflow {

struct ValueScale {
  static constexpr Option range_option{.name = "range", .flags = SLABFLOW_OPTION_LIST};
  static constexpr Option scale_option{.name = "scale", .kind = SLABFLOW_OPTION_CHOICE, .choices = "linear log"};

  /// Throws UserError.
  explicit ValueScale(const FormatOptions& options) : is_log(options.number(scale_option.name, 0) == 1) {
    const FormatValue* given = options.given(range_option.name);
    if (given == nullptr) return;
    const std::vector<double>& ends = given->numbers;
    if (ends.size() != 2 || !std::isfinite(ends[0]) || !std::isfinite(ends[1]) || ends[0] >= ends[1])
      refuse(given->where,
             "'range' must be two finite numbers, the least and then the greatest value to show, as in [0, 100]");
    if (is_log && ends[0] <= 0) refuse(given->where, "with 'scale: log', the range must begin above 0");
    range = {ends[0], ends[1]};
  }

  bool is_log;
  std::optional<std::pair<double, double>> range;
};

}  // namespace slabflow
