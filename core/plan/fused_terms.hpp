// Turns the formulas, windows and reductions of a fusion into one list of terms.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

/// These are null unless the node's operation offers one, and all its options are known before the run.
const Stencil* stencil_of(const Node& node);
const Accumulator* accumulator_of(const Node& node);
/// Whether a GPU can finish the root by itself, as a round that is replayed needs.
bool needs_no_host(const Graph& graph, const Root& root);

/// A formula over scalars as a CUDA expression that reads them from a table `scalars`, by node. It is empty if the
/// formula calls a function that a GPU may round differently from the host.
std::string device_text_of(const Graph& graph, const formula::Program& program);

/// Fills the program and the inputs of a fusion that has its tasks and outputs.
void write_terms(const Graph& graph, const Pass& pass, Fusion& fusion);

}  // namespace slabflow
