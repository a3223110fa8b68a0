#include "core/plan/cuts.hpp"

namespace slabflow {
namespace {

/// What making an array in the same pass as its reader involves.
struct Upstream {
  bool costly = false;      ///< a file or a plugin's kernel
  bool whole_axes = false;  ///< far more elements than the array itself has
  bool wraps = false;       ///< a window that reads the far side of its input
  Coords summed_reach;
  Coords widest_reach;
};

/// Whether a chain's halo more than doubles the block that its widest window alone would need.
bool halo_too_dear(const Coords& shape, const Upstream& chain, double block_elements) {
  const auto axes = std::ranges::count_if(chain.summed_reach, [](Index reach) { return reach > 0; });
  const double edge = std::pow(block_elements, 1.0 / static_cast<double>(std::max<Index>(axes, 1)));
  double growth = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const auto extent = [&](Index reach) {
      return std::min(static_cast<double>(std::max<Index>(shape[axis], 1)), edge + 2.0 * static_cast<double>(reach));
    };
    growth *= extent(chain.summed_reach[axis]) / extent(chain.widest_reach[axis]);
  }
  return growth > 2;
}

Upstream through(const Access& access, Upstream chain) {
  for (int axis = 0; access.local && axis < chain.summed_reach.size(); ++axis) {
    chain.summed_reach[axis] += access.axes[axis].high;
    chain.widest_reach[axis] = std::max(chain.widest_reach[axis], access.axes[axis].high);
  }
  return chain;
}

/// An open axis counts whatever its length turns out to be, so that later plans have the same passes.
bool reads_whole_axes(const Access& access, const Domain& input) {
  for (int axis = 0; axis < input.axes(); ++axis) {
    const AxisAccess& along = access.axes[axis];
    if (along.from < 0 && (along.high - along.low > 1 || input.is_open(axis))) return true;
    if (!access.local && along.reads_whole_line(input.bound[axis])) return true;
  }
  return false;
}

Upstream nothing_upstream(int axes) { return {false, false, false, Coords::filled(axes, 0), Coords::filled(axes, 0)}; }

Cut cut_before(const Node& reader, const Edge& edge, const Node& source, const Upstream& upstream,
               double block_elements) {
  const bool same_place = edge.access.local && std::ranges::all_of(edge.access.reach(), [](Index r) { return r == 0; });
  if (wrapped_axes(reader).any() && source.kind != NodeKind::input) return Cut::forced;
  if (upstream.whole_axes && !same_place) return Cut::forced;
  // Each piece of a result that is put together would need all the steps before it for itself.
  const bool is_piece = edge.access.support && source.kind != NodeKind::input;
  if (is_piece && (upstream.wraps || std::ranges::count(reader.arrays, edge.node, &Edge::node) > 1)) return Cut::forced;
  if (!same_place && halo_too_dear(source.domain.bound, through(edge.access, upstream), block_elements))
    return Cut::forced;
  const bool pointwise = reader.kind == NodeKind::formula ||
                         (reader.invocation && reader.invocation->prepared.signature.pattern == SLABFLOW_POINTWISE);
  return pointwise && !edge.access.local && upstream.costly ? Cut::preferred : Cut::no;
}

void absorb(Upstream& into, const Upstream& from, bool local) {
  into.costly = into.costly || from.costly;
  into.wraps = into.wraps || from.wraps;
  into.whole_axes = into.whole_axes || from.whole_axes;
  for (int axis = 0; local && axis < into.summed_reach.size(); ++axis) {
    into.summed_reach[axis] = std::max(into.summed_reach[axis], from.summed_reach[axis]);
    into.widest_reach[axis] = std::max(into.widest_reach[axis], from.widest_reach[axis]);
  }
}

}  // namespace

AxisSet wrapped_axes(const Node& node) {
  AxisSet axes;
  for (int axis = 0; node.is_window() && axis < node.domain.axes(); ++axis) {
    axes[axis] = node.modes.at(axis) == Mode::wrap && node.arrays[0].access.axes[axis].high > 0;
  }
  return axes;
}

std::vector<bool> live_nodes(const Graph& graph, const std::vector<NodeId>& pinned) {
  std::vector<bool> live(graph.nodes.size());
  for (const NodeId id : pinned) live[id] = true;
  for (const NamedNode& scalar : graph.scalars) live[scalar.node] = true;
  for (const Output& output : graph.outputs) {
    for (const NodeId id : output.nodes) live[id] = true;
  }
  for (auto id = static_cast<NodeId>(live.size()) - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (const NodeId dependency : graph[id].dependencies()) live[dependency] = true;
    if (graph[id].kind != NodeKind::loop) continue;
    const Loop& loop = graph.loops[graph[id].number];
    for (const Loop::State& state : loop.states) live[state.current] = live[state.next] = true;
    if (loop.until != no_node) live[loop.until] = true;
  }
  return live;
}

std::vector<Cut> choose_cuts(const Graph& graph, const Plan& plan, const std::set<NodeId>& not_kept,
                             double block_elements) {
  std::vector<Cut> cuts(graph.nodes.size(), Cut::no);
  const auto cut = [&](NodeId id, Cut how) {
    if (graph[id].is_streamed() && (how == Cut::forced || !not_kept.contains(id))) cuts[id] = std::max(cuts[id], how);
  };
  for (const NodeId id : plan.choices.pinned) cut(id, Cut::forced);

  std::vector<Upstream> upstream;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph[id];
    Upstream own = nothing_upstream(node.domain.axes());
    own.costly = node.kind == NodeKind::input || node.kind == NodeKind::kernel;
    own.wraps = wrapped_axes(node).any();
    if (plan.live[id] && node.kind == NodeKind::loop) {
      // What every round reads is made once. A plain input that does not fit is as well read from its file.
      for (const NodeId invariant : node.after)
        cut(invariant, graph[invariant].kind == NodeKind::input ? Cut::preferred : Cut::forced);
    } else if (plan.live[id]) {
      const double part = static_cast<double>(node.domain.bound.product()) / plan.resources.ranks;
      for (const Edge& edge : node.arrays) {
        const Node& source = graph[edge.node];
        cut(edge.node,
            cut_before(node, edge, source, upstream[edge.node], std::max(std::min(block_elements, part), 4096.0)));
        const bool chained = source.is_streamed() && cuts[edge.node] != Cut::forced && source.loop == node.loop;
        absorb(own, through(edge.access, chained ? upstream[edge.node] : nothing_upstream(source.domain.axes())),
               edge.access.local);
        own.whole_axes =
            own.whole_axes || (node.kind == NodeKind::kernel && reads_whole_axes(edge.access, source.domain));
      }
    }
    upstream.push_back(own);
  }
  return cuts;
}

}  // namespace slabflow
