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

/// What the chunks of one input come to along the axes of an array that is made from it.
struct Chunking {
  Coords chunk;
  Index bytes = 0;
};

/// The chunks of the largest input that the blocks of this pass can follow.
Coords input_chunk(const Graph& graph, const Pass& pass) {
  std::vector<Chunking> by_task(pass.tasks.size());
  const auto largest_of = [&](const std::vector<Task::Input>& inputs, Chunking best) {
    const int axes = best.chunk.size();
    for (const Task::Input& input : inputs) {
      const Chunking& own = by_task[input.task];
      if (own.bytes <= best.bytes || input.access.support || input.access.is_mapped()) continue;
      best = {Coords::filled(axes, 1), own.bytes};
      for (int axis = 0; axis < own.chunk.size(); ++axis) {
        const AxisAccess& along = input.access.axes[axis];
        if (along.from >= 0 && along.divisor == 1)
          best.chunk[along.from] = ceil_div(own.chunk[axis], std::abs(along.scale));
      }
    }
    return best;
  };
  for (size_t i = pass.tasks.size(); i-- > 0;) {
    const Node& node = graph[pass.tasks[i].node];
    by_task[i] = largest_of(pass.tasks[i].inputs, {Coords::filled(node.domain.axes(), 1)});
    if (!pass.tasks[i].origin.is<Task::FromFile>()) continue;
    const Coords& stored = node.source()->info().chunk;
    by_task[i] = {node.kind.as<Node::FileInput>().selection.chunk(stored), stored.product() * bytes_of(node.dtype)};
  }
  Chunking best{Coords::filled(pass.domain.axes(), 1)};
  for (const Root& root : pass.roots) {
    const Index before = best.bytes;
    best = largest_of(root.inputs, best);
    for (int axis = 0; best.bytes > before && axis < root.cell().size(); ++axis) best.chunk[axis] *= root.cell()[axis];
  }
  return best.chunk;
}

Coords granule_of(const Node& node) {
  Coords granule;
  for (int axis = 0; axis < node.domain.axes(); ++axis) granule.push_back(node.granule(axis));
  return granule;
}

void find_granules(const Graph& graph, Pass& pass) {
  const Coords& shape = pass.domain.shape;
  pass.tile_granule = Coords::filled(pass.domain.axes(), 1);
  for (const Task& task : pass.tasks) {
    if (task.aligned && task.is_computed()) combine(pass.tile_granule, granule_of(graph[task.node]), shape);
  }
  for (const Root& root : pass.roots) {
    if (root.kind.is<Root::ToReduce>()) combine(pass.tile_granule, granule_of(graph[root.node]), shape);
    combine(pass.tile_granule, root.cell(), shape);
  }
  pass.granule = pass.tile_granule;
  for (const Root& root : pass.roots) {
    Coords chunk = root.kind.is<Root::ToFile>() ? root.saved_in(graph).chunk : Coords{};
    if (root.record != no_node && !chunk.empty()) chunk = Coords(std::span(chunk.begin() + 1, chunk.end()));
    for (int axis = 0; axis < std::min(chunk.size(), root.cell().size()); ++axis) chunk[axis] *= root.cell()[axis];
    combine(pass.granule, chunk, shape);
  }
  pass.preferred_granule = pass.granule;
  combine(pass.preferred_granule, input_chunk(graph, pass), shape);
}

/// A pass that needs whole lines may have a split of its own, unless it makes the state of a loop.
bool may_differ(const Graph& graph, const Plan& plan, const Pass& pass) {
  const auto has_granule = [&](const Task& task) {
    const Node& node = graph[task.node];
    return task.aligned && task.is_computed() && node.has_pattern(SLABFLOW_DECLARED) &&
           granule_of(node) != Coords::filled(node.domain.axes(), 1);
  };
  const auto makes_state = [&](const Root& root) {
    return root.store() != none && plan.stores[root.store()].counterpart != none;
  };
  return plan.resources.ranks > 1 && !pass.domain.is_open() && std::ranges::any_of(pass.tasks, has_granule) &&
         std::ranges::none_of(pass.roots, makes_state);
}

/// The table whose rows this pass can take where they lie, if there is one.
NodeId table_followed(const Graph& graph, const Pass& pass) {
  if (pass.granule.product() != 1 ||
      std::ranges::any_of(pass.roots, [](const Root& root) { return root.store() != none; }))
    return no_node;
  NodeId table = no_node;
  for (const Task& task : pass.tasks) {
    if (task.origin.is<Task::FromStore, Task::FromCaller>()) return no_node;
    if (!task.origin.is<Task::FromTable>()) continue;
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

/// The split that all passes over the domain of `first` share, unless one must differ.
Split common_split(const Graph& graph, const Plan& plan, const Pass& first) {
  const Coords& shape = first.domain.shape;
  Coords granule = Coords::filled(shape.size(), 1);
  Coords halo = Coords::filled(shape.size(), 0);
  bool is_in_loop = false;
  for (const Pass& other : plan.passes) {
    if (!other.domain.same_as(first.domain) || may_differ(graph, plan, other)) continue;
    combine(granule, other.granule, shape);
    widen_halo(halo, other);
    is_in_loop = is_in_loop || graph[other.roots[0].node].loop != no_loop;
  }
  // In the time that a network takes for an element, a GPU computes hundreds, and a loop pays that in every round.
  constexpr double network_factor = 128;
  const bool halos_are_dear =
      is_in_loop && plan.resources.on_gpu && plan.resources.ranks > plan.resources.ranks_per_node;
  Coords preferred = first.preferred_granule;
  combine(preferred, granule, shape);
  return {shape, plan.resources.ranks, granule, preferred, halo, halos_are_dear ? network_factor : 1};
}

}  // namespace

void choose_splits(const Graph& graph, Plan& plan) {
  for (Pass& pass : plan.passes) find_granules(graph, pass);
  std::vector<std::pair<const Domain*, Split>> common;
  for (Pass& pass : plan.passes) {
    pass.table = table_followed(graph, pass);
    auto shared = std::ranges::find_if(common, [&](const auto& entry) { return entry.first->same_as(pass.domain); });
    if (shared == common.end()) shared = common.insert(shared, {&pass.domain, common_split(graph, plan, pass)});
    const bool differs = may_differ(graph, plan, pass) && !shared->second.keeps_whole(pass.granule);
    pass.split =
        differs ? Split(pass.domain.shape, plan.resources.ranks, pass.granule, pass.preferred_granule) : shared->second;
    pass.split = pass.split.grouped(plan.resources.ranks_per_node);
    for (const Root& root : pass.roots) {
      if (root.store() != none) plan.stores[root.store()].split = pass.split;
    }
  }
  for (StorePlan& store : plan.stores) {
    if (!store.is_record()) continue;
    // The first rank keeps the values that all have.
    const Node& value = graph[graph[store.node].kind.as<Node::Recorded>().value];
    const Coords ones = Coords::filled(value.domain.axes(), 1);
    if (value.is_replicated()) store.split = Split(value.domain.shape, 1, ones, ones);
    store.split = store.split.stacked(graph[store.node].domain.shape[0]);
  }
}

}  // namespace slabflow
