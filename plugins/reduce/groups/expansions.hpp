// The options `by` and `groups` of a reduction, and the steps that they turn it into.
//
// Groups are reduced in one of two ways. Many short slices that share their groups go to FoldedGroups, in folded.hpp.
// All else goes to TalliedGroups, in tallied.hpp, which has keyed state.
#pragma once

#include "plugins/reduce/folds.hpp"
#include "slabflow/plugin.hpp"

namespace slabflow {

void add_group_options(Schema& schema);

/// If the step has `by`, expands it into a reduction of groups. Says whether it has. `number` names the step's option
/// that becomes FoldOptions::number, such as `ddof`, or is null.
bool expand_groups(const Request& request, Signature& signature, Fold fold, const char* number = nullptr);

/// Refuses an option whose array does not broadcast to the shape of the input.
void require_broadcast(const Request& request, const char* option);

/// The array that an option of the kind SLABFLOW_OPTION_INPUT names, as a step's input.
inline int input_number(const Request& request, const char* option) {
  return static_cast<int>(request.integer(option));
}

}  // namespace slabflow
