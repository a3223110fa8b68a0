// The phases of planning, in their order. Private to this folder.
#pragma once

#include <set>

#include "core/plan/plan.hpp"

namespace slabflow {

/// Fills the stages, and the roots of passes. Arrays in `not_kept` are made again wherever they are needed.
/// `block_elements` is about what a block will hold.
void schedule(const Graph& graph, const std::set<NodeId>& not_kept, double block_elements, Plan& plan);

/// So many formulas cost about as much as keeping their result does.
inline constexpr Index cheap_formulas = 8;

/// This array and the streamed ones that it comes from, up to those that are kept.
std::vector<NodeId> nodes_to_remake(const Graph& graph, const Plan& plan, NodeId id);

/// Fills the tasks of a pass that stands at this stage.
void build_tasks(const Graph& graph, const Plan& plan, int stage, Pass& pass);

/// On a GPU, lets runs of tasks share a kernel.
void fuse_tasks(const Graph& graph, const Plan& plan, Pass& pass);

/// The body of a loop has just been scheduled from the stage `begin` on. If it pays, this adds a last stage to it,
/// which takes several rounds in one sweep.
void add_deep_sweep(const Graph& graph, int begin, double block_elements, Plan& plan);

/// Gives the passes and stores over one domain the same split, but for those that need whole lines across it.
void choose_splits(const Graph& graph, Plan& plan);

/// Bytes in each Place.
using PlaceBytes = std::array<Index, 3>;
inline Index& at(PlaceBytes& bytes, Place place) { return bytes.at(static_cast<size_t>(place)); }

/// Finds a place for stores, tables and imports, and gives the peak in each place. An optional store that finds none
/// is added to `not_kept`, and planning must then start again.
PlaceBytes place_stores(const Graph& graph, PlaceBytes budget, std::set<NodeId>& not_kept, Plan& plan);

/// Chooses lanes, block and tile, and lays out the arena, within `room` for all lanes. False if nothing fits.
bool size_blocks(const Graph& graph, const Plan& plan, PlaceBytes room, Pass& pass);

/// Lets each source decode on as many lanes, and keep as many chunks, as `bytes` allow. Gives the host memory that
/// this takes, which is more if one chunk of each needs more.
Index allow_readers(const Graph& graph, Index bytes, Plan& plan);
/// Takes back the chunks that the planned blocks would never use again, and gives the host memory that is left in use.
Index trim_readers(const Graph& graph, Plan& plan);

}  // namespace slabflow
