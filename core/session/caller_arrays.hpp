// Hands results to a calling program.
#pragma once

#include "core/execute/pass_context.hpp"

namespace slabflow {

/// Throws UserError unless each has the type and the shape of the array that the graph delivers. A length that depends
/// on data counts only if it has been found.
void check_outputs(const Graph& graph, const CallerArrays& outputs, bool lengths_are_known);

/// Collective. Sends the delivered arrays to the caller's boxes.
void deliver_outputs(const PassContext& run, const CallerArrays& outputs);

}  // namespace slabflow
