// Derives the shape of a node, and what it reads, from those of its inputs. Private to this folder.
#pragma once

#include "core/graph/graph.hpp"

namespace slabflow {

/// Sets the domain and the edges of the node that is, or will be, `id`. Throws UserError.
void infer_shape(const Graph& graph, const FoundLengths& found, NodeId id, Node& node);

/// Describes the invocation's input nodes to the plugin, and asks it. Throws UserError.
void prepare_invocation(const Graph& graph, Invocation& invocation);

/// Has the format lay the output out for the shapes that its arrays have now. Throws UserError.
void lay_out(const Graph& graph, const FoundLengths& found, const OutputChecker& formats, Output& output);
/// Gives the saved arrays the types and the shapes of their nodes, once the selections have theirs.
void describe_saved_arrays(Graph& graph, Output& output);

}  // namespace slabflow
