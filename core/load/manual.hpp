// Each operation in words, from its schema.
#pragma once

#include <string_view>

#include "core/graph/registry.hpp"

namespace slabflow {

struct OperationManual {
  struct Entry {
    std::string name;
    std::string takes;
    std::string fallback;  ///< the default, `required`, or empty
    std::string help;
    const slabflow_option* option = nullptr;  ///< where a plugin has declared it
  };
  std::string name;
  std::string alias;
  std::string help;
  std::string result;
  std::vector<Entry> options;  ///< with `input`
  std::string example;         ///< one step in YAML, or empty
  std::string family;          ///< the heading under which the reference lists it
};

/// A whole job in YAML, whose inputs are the arrays that the examples use. The work of each example is in proportion to
/// the param `depth`.
std::string_view job_for_examples();

/// The manuals of all operations, with iterate and calendar, sorted by name.
std::vector<OperationManual> manuals_of(const Registry& registry);

}  // namespace slabflow
