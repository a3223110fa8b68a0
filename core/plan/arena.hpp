// The memory of one lane: where each buffer of a block lies.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

/// Decides which tasks need no buffer of their own, since they read a store or write to a root in place.
void choose_buffers(const Graph& graph, const Plan& plan, Pass& pass);

/// Sets the offsets for the pass's block and tile, its arena_bytes and its detour_bytes.
void lay_out_arena(const Graph& graph, const Plan& plan, Pass& pass);

}  // namespace slabflow
