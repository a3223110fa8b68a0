// The options `by` and `groups` of a reduction, and the steps that they turn it into.
#pragma once

#include "plugins/reduce/folds.hpp"
#include "slabflow/plugin.hpp"

namespace slabflow {

void add_group_options(Schema& schema);

/// If the step has `by`, makes it consist of a reduction of groups, and says so. `number` is its option for the
/// number of the fold, or null.
bool expand_groups(const Request& request, Signature& signature, Fold fold, const char* number = nullptr);

/// Refuses an option whose array does not broadcast to the shape of the input.
void require_broadcast(const Request& request, const char* option);

/// The array that an option of the kind SLABFLOW_OPTION_INPUT names, as a step's input.
inline int input_number(const Request& request, const char* option) {
  return static_cast<int>(request.integer(option));
}

}  // namespace slabflow
