// How annotations pass from the inputs of a step to its results.
#pragma once

#include "core/formula/syntax.hpp"
#include "core/graph/graph.hpp"

namespace slabflow {

/// Gives the axes of a node that is made element by element from its arrays. Where those give one axis two names, it
/// adds a warning.
std::vector<Axis> broadcast_axes(const Graph& graph, const Node& node, std::vector<std::string>& warnings);

/// The units that a formula keeps: those that all its terms share, if it only adds them or chooses among them.
std::string units_of(const formula::Expression& expression,
                     const std::map<const formula::Expression*, std::string>& operands);

/// Derives a result's annotation from the operation's accesses, and from what it says of its axes and units. `inputs`
/// are the arrays as the step named them.
Annotation annotation_of_result(const Graph& graph, const Invocation& invocation, std::span<const NodeId> inputs,
                                NodeId result);

/// Completes the axes that are picked at positions which depend on data. Such an axis gets its coordinates if the
/// positions have been found, and otherwise keeps only its name.
Annotation with_found_coordinates(const Graph& graph, const FoundLengths& found, Annotation annotation);

}  // namespace slabflow
