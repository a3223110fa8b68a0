// Finds where the parts and blocks of each domain may begin, and splits it.
#include <numeric>

#include "core/plan/phases.hpp"

namespace slabflow {
namespace {

/// Raises each granule to a common multiple. One that covers its axis is as good as any multiple.
void combine(Coords& granule, const Coords& other, const Coords& shape) {
  for (int axis = 0; axis < other.size(); ++axis) {
    const Index factor = other[axis] / std::gcd(granule[axis], other[axis]);
    const Index length = std::max<Index>(shape[axis], 1);
    granule[axis] = factor > length / granule[axis] ? length : granule[axis] * factor;
  }
}

/// The chunks of the largest input that the blocks of this pass follow.
Coords input_chunk(const Graph& graph, const Pass& pass) {
  Coords chunk = Coords::filled(pass.domain.axes(), 1);
  Index most_bytes = 0;
  for (const Task& task : pass.tasks) {
    const Node& node = graph[task.node];
    if (task.origin != Task::Origin::file || !task.aligned) continue;
    const Coords& stored = node.source->info().chunk;
    if (stored.product() * bytes_of(node.dtype) <= most_bytes) continue;
    most_bytes = stored.product() * bytes_of(node.dtype);
    chunk = node.selection.chunk(stored);
  }
  return chunk;
}

/// Ones, but the whole length of each axis along which the node reads whole lines.
Coords line_granule(const Graph& graph, const Node& node) {
  Coords granule = Coords::filled(node.domain.axes(), 1);
  for (const Edge& edge : node.arrays) {
    for (int axis = 0; !edge.access.local && axis < std::ssize(edge.access.axes); ++axis) {
      const AxisAccess& along = edge.access.axes[axis];
      if (along.reads_whole_line(graph[edge.node].domain.bound[axis]))
        granule[along.from] = std::max<Index>(node.domain.shape[along.from], 1);
    }
  }
  return granule;
}

void find_granules(const Graph& graph, Pass& pass) {
  const int axes = pass.domain.axes();
  const Coords& shape = pass.domain.shape;
  pass.tile_granule = Coords::filled(axes, 1);
  for (const Task& task : pass.tasks) {
    if (!task.aligned) continue;
    combine(pass.tile_granule, Coords::filled(axes, graph[task.node].tile_edge), shape);
    if (task.origin == Task::Origin::computed) combine(pass.tile_granule, line_granule(graph, graph[task.node]), shape);
  }
  for (const Root& root : pass.roots)
    combine(pass.tile_granule, Coords::filled(axes, graph[root.node].tile_edge), shape);
  pass.granule = pass.tile_granule;
  for (const Root& root : pass.roots) {
    if (root.kind == Root::Kind::output)
      combine(pass.granule, graph.outputs[root.output].spec.arrays[root.entry].chunk, shape);
  }
  pass.preferred_granule = pass.granule;
  combine(pass.preferred_granule, input_chunk(graph, pass), shape);
}

/// The table whose rows this pass can take where they lie, if there is one.
NodeId table_followed(const Graph& graph, const Pass& pass) {
  if (pass.granule.product() != 1 || std::ranges::count(pass.roots, Root::Kind::store, &Root::kind) > 0) return no_node;
  NodeId table = no_node;
  for (const Task& task : pass.tasks) {
    const bool is_distributed = task.origin == Task::Origin::file && graph[task.node].source->info().distributed;
    if (task.origin == Task::Origin::store || is_distributed) return no_node;
    if (task.origin != Task::Origin::column) continue;
    const NodeId own = graph[task.node].after[0];
    if (!task.aligned || task.halo[0] != 0 || task.wraps.any() || (table != no_node && table != own)) return no_node;
    table = own;
  }
  return table;
}

void widen_halo(Coords& halo, const Pass& pass) {
  // Memory was set aside for the even parts of a length that depends on data.
  if (!pass.domain.same_as(Domain::fixed(pass.domain.bound))) return;
  for (const Task& task : pass.tasks) {
    for (int axis = 0; task.aligned && axis < std::min(halo.size(), task.halo.size()); ++axis)
      halo[axis] = std::max(halo[axis], task.halo[axis]);
  }
}

}  // namespace

void choose_splits(const Graph& graph, Plan& plan) {
  for (Pass& pass : plan.passes) find_granules(graph, pass);
  for (size_t i = 0; i < plan.passes.size(); ++i) {
    Pass& pass = plan.passes[i];
    pass.table = table_followed(graph, pass);
    const auto shares_domain = [&](const Pass& other) { return other.domain.same_as(pass.domain); };
    if (const auto first = std::ranges::find_if(plan.passes, shares_domain); &*first != &pass) {
      pass.split = first->split;
    } else {
      Coords granule = pass.granule;
      Coords preferred = pass.preferred_granule;
      Coords halo = Coords::filled(pass.domain.axes(), 0);
      for (const Pass& other : plan.passes) {
        if (!shares_domain(other)) continue;
        combine(granule, other.granule, pass.domain.shape);
        widen_halo(halo, other);
      }
      combine(preferred, granule, pass.domain.shape);
      pass.split = Split(pass.domain.shape, plan.resources.ranks, granule, preferred, halo);
    }
    for (const Root& root : pass.roots) {
      if (root.kind == Root::Kind::store) plan.stores[root.store].split = pass.split;
    }
  }
}

}  // namespace slabflow
