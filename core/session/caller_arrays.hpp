// Takes arrays from a calling program, and hands results to it.
#pragma once

#include "core/execute/pass_context.hpp"
#include "core/machine/machine.hpp"

namespace slabflow {

/// Has a rank with arrays on a GPU run on that GPU, and waits for the caller's work there. Throws UserError.
void follow_device_memory(const CallerArrays& arrays, MachineOptions& wishes);

/// Throws UserError unless each of the caller's outputs has the type and the shape of the array that the graph
/// delivers. Lengths that depend on data are compared only if `lengths_are_known`.
void check_outputs(const Graph& graph, const CallerArrays& outputs, bool lengths_are_known);

/// Collective. Sends delivered arrays to the caller's boxes, and gives every rank the whole of those that have none.
/// They are in the memory of the GPU if the run has one and `on_device` is set.
std::map<std::string, KeptArray> deliver_outputs(const PassContext& run, const CallerArrays& outputs, bool on_device);

}  // namespace slabflow
