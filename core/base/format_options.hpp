// The options of an input or an output that belong to its format. Core reads them by the format's schema.
#pragma once

#include <map>
#include <memory>
#include <vector>
#include "core/base/error.hpp"
#include "slabflow/plugin.hpp"

namespace slabflow {

struct Tree;

/// An option of the kind SLABFLOW_OPTION_TEXT is left to the format as a tree, so it may also be a list or a map.
using FormatSchema = std::vector<Option>;

struct FormatValue {
  Location where;
  std::vector<double> numbers;  ///< a choice is its position
  std::shared_ptr<const Tree> tree;
  std::string spelling;  ///< the same for values that are the same

  bool operator==(const FormatValue& other) const { return spelling == other.spelling; }
};

/// The options that the job gives, by name.
struct FormatOptions : std::map<std::string, FormatValue> {
  /// Null if it is left out.
  const FormatValue* given(const std::string& name) const { return contains(name) ? &at(name) : nullptr; }
  double number(const std::string& name, double otherwise) const {
    return contains(name) ? at(name).numbers.at(0) : otherwise;
  }
};

}  // namespace slabflow
