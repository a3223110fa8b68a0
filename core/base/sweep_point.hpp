#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace slabflow {

/// One of the combinations of values that a sweep tries: params by name, each with its value as it was typed.
struct SweepPoint : std::vector<std::pair<std::string, std::string>> {
  /// Such as `sigma=1,size=3/`, or empty outside a sweep. It is the folder of the point's outputs, and stands before
  /// the names of its steps.
  std::string prefix() const {
    std::string text;
    for (const auto& [name, value] : *this) text.append(text.empty() ? "" : ",").append(name).append("=").append(value);
    std::ranges::replace(text, '/', '_');
    return empty() ? text : text + '/';
  }
};

}  // namespace slabflow
