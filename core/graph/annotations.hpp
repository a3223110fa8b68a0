// How annotations pass from the inputs of a step to its results.
#pragma once

#include "core/formula/syntax.hpp"
#include "core/graph/graph.hpp"

namespace slabflow {

/// For a node that is made element by element from its arrays. Where those give one axis two names, it adds a warning.
std::vector<Axis> broadcast_axes(const Graph& graph, const Node& node, std::vector<std::string>& warnings);

/// The units that a formula keeps: those that all its terms share, if it only adds them or chooses among them.
std::string units_of(const formula::Expression& expression,
                     const std::map<const formula::Expression*, std::string>& operands);

/// By the operation's accesses, and by what it says of its axes and units. `inputs` are the arrays as the step named
/// them.
Annotation annotation_of_result(const Graph& graph, const Invocation& invocation, std::span<const NodeId> inputs,
                                NodeId result);

/// Gives the axes that were picked at positions which have now been found their coordinates, or else takes those away.
Annotation with_found_coordinates(const Graph& graph, const FoundLengths& found, Annotation annotation);

}  // namespace slabflow
