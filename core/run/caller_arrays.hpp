// Arrays that the ranks of a calling program hold, each a box of its own.
#pragma once

#include <map>

#include "core/graph/graph.hpp"

namespace slabflow {

struct RunState;

struct CallerArray {
  Coords shape;
  std::vector<Box> boxes;  ///< by rank
  View own;
  bool on_device = false;
};

/// By the names that they have in the job.
using CallerArrays = std::map<std::string, CallerArray>;

/// Lets passes import the inputs. A distributed source names its array as its dataset.
void adopt_inputs(RunState& state, const CallerArrays& inputs);

/// Throws UserError unless each has the type and the shape of the array that the graph delivers. A length that depends
/// on data counts only if it has been found.
void check_outputs(const Graph& graph, const CallerArrays& outputs, bool lengths_are_known);

/// Collective. Sends the delivered arrays to the caller's boxes.
void deliver_outputs(RunState& state, const CallerArrays& outputs);

}  // namespace slabflow
