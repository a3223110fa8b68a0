// The memory of one lane: where each buffer of a block lies.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

/// Decides which tasks need no buffer of their own, since they read a store or write to a root in place.
void choose_buffers(const Graph& graph, const Plan& plan, Pass& pass);

/// Sets the offsets for the pass's block and tile, its arena_bytes and its fallback_bytes.
void lay_out_arena(const Graph& graph, const Plan& plan, Pass& pass);

/// A reduce that emits a table has its columns after its own workspace. Gives where each result's begins, and then the
/// end of them all.
std::vector<Index> column_offsets(const Node& reduce, const Coords& tile, bool on_gpu);
/// The shape in which a box goes to the CPU in a job on a GPU. Keyed state takes pieces, since its blocks are chosen
/// for the GPU before it is known whether they must go.
Coords fallback_piece(const Node& node, const Coords& box);
/// What a call of an operation's CPU kernel needs, with the columns of a reduction.
Index host_workspace_bytes(const Node& node, const Coords& box);

}  // namespace slabflow
