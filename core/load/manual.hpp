// Each operation in words, from its schema.
#pragma once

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
};

/// Of all operations and of iterate, by name.
std::vector<OperationManual> manuals_of(const Registry& registry);

}  // namespace slabflow
