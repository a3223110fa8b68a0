#pragma once

#include <string>

namespace slabflow {

/// Something that a user should know of a job that can run all the same.
struct Remark {
  /// A warning says that the result may not be what the user meant. A notice can be done without.
  enum class Kind { notice, warning };
  Kind kind = Kind::warning;
  std::string place;  ///< a file, a line or a dataset, without a colon at the end
  std::string text;

  std::string message() const { return place + ": " + text; }
};

}  // namespace slabflow
