// The order that people mean by the numbers in names.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace slabflow {

struct NameOrder {
  /// 2 comes before 10. A `-` before a number is a sign only where some names have that number without one.
  explicit NameOrder(std::vector<std::string> unordered);

  std::vector<std::string> names;
  /// The first name that has a negative number.
  std::optional<std::string> negative;
  /// The first neighbours that would change places if a point between digits were a decimal one.
  std::optional<std::array<std::string, 2>> doubtful;
};

}  // namespace slabflow
