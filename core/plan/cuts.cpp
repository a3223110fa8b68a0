#include "core/plan/cuts.hpp"

namespace slabflow {
namespace {

/// What making an array in the same pass as its reader involves.
struct Upstream {
  bool costly = false;      ///< it reads a file or runs a plugin's kernel
  bool whole_axes = false;  ///< it reads far more elements than the array itself has
  bool wraps = false;       ///< it has a window that reads the far side of its input
  Coords summed_reach;
  Coords widest_reach;
  Granule granule{};
  bool shrinks = false;  ///< each element comes from several, so a whole line of it needs much more
  AxisSet bounded{};     ///< see bounded_axes
};

/// Whether a chain's halo more than doubles the block that its widest window alone would need.
bool halo_outgrows_block(const Coords& shape, const Upstream& chain, double block_elements) {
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

/// Whether two windows that reach along different axes need far thinner halos apart than together.
bool halos_multiply(const Coords& shape, const Coords& before, const Coords& own, double block_elements) {
  // A pass of its own costs an array about as much as two sweeps over it.
  constexpr double worth_a_pass = 3;
  Coords both = before;
  for (int axis = 0; axis < both.size(); ++axis) {
    if (before[axis] > 0 && own[axis] > 0) return false;
    both[axis] += own[axis];
  }
  const auto growth = [&](const Coords& reach) { return halo_growth(shape, reach, block_elements); };
  return growth(both) > worth_a_pass * std::max(growth(before), growth(own));
}

Granule own_granule(const Node& node) {
  Granule granule{};
  for (int axis = 0; !node.has_pattern(SLABFLOW_TILES) && axis < node.domain.axes(); ++axis)
    granule.edges.at(axis) = node.granule(axis) > 1 ? node.granule(axis) : 0;
  return granule;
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
  }
  return false;
}

/// Whether an access needs no more than its own place along each axis that has a granule.
bool stays_within(const Granule& granule, const Access& access) {
  for (int axis = 0; axis < std::ssize(access.axes); ++axis) {
    if (granule.edges.at(axis) > 0 && (!access.local || access.axes[axis].high > 0)) return false;
  }
  return true;
}

Upstream nothing_upstream(int axes) { return {false, false, false, Coords::filled(axes, 0), Coords::filled(axes, 0)}; }

std::optional<Keeping::Reason> cut_before(const Node& reader, const Edge& edge, const Node& source,
                                          const Upstream& upstream, double block_elements, bool fuses) {
  using enum Keeping::Reason;
  const Access& access = edge.access;
  const bool same_place = access.local && std::ranges::all_of(access.reach(), [](Index r) { return r == 0; });
  const bool is_input = source.kind.is<Node::FileInput, Node::BoundInput>();
  if (source.layered_axis() != nullptr) return layers;
  const AxisSet wraps = wrapped_axes(reader);
  if (wraps.any() && !is_input &&
      !(fuses && can_continue(source.domain, wraps, upstream.bounded, through(access, upstream).summed_reach)))
    return wrapped;
  if (upstream.whole_axes ? !same_place : !stays_within(upstream.granule, access)) return whole_lines;
  if (upstream.shrinks && own_granule(reader).any()) return whole_lines;
  // Each piece of a result that is put together would need all the steps before it for itself.
  if (access.support && !is_input && (upstream.wraps || std::ranges::count(reader.arrays, edge.node, &Edge::node) > 1))
    return pieces;
  if (!same_place && halo_outgrows_block(source.domain.bound, through(access, upstream), block_elements)) return halo;
  if (access.local && !same_place &&
      halos_multiply(source.domain.bound, upstream.summed_reach, access.reach(), block_elements))
    return halo;
  const bool is_broadcast = (reader.kind.is<Node::Formula>() || reader.has_pattern(SLABFLOW_POINTWISE) ||
                             reader.has_pattern(SLABFLOW_KEYED)) &&
                            !access.local;
  const bool is_looked_up = std::ranges::count(access.axes, -1, &AxisAccess::from) == std::ssize(access.axes) &&
                            !access.axes.empty() && reader.domain.axes() > 0 && !access.support &&
                            access.axes[0].count() > 1;
  return (is_broadcast || is_looked_up) && upstream.costly ? std::optional(repeated) : std::nullopt;
}

void absorb(Upstream& into, const Upstream& from, bool local) {
  into.costly = into.costly || from.costly;
  for (int axis = 0; local && axis < max_axes; ++axis)
    into.granule.edges.at(axis) = std::max(into.granule.edges.at(axis), from.granule.edges.at(axis));
  if (local) into.bounded |= from.bounded;
  into.shrinks = into.shrinks || from.shrinks;
  into.wraps = into.wraps || from.wraps;
  into.whole_axes = into.whole_axes || from.whole_axes;
  for (int axis = 0; local && axis < into.summed_reach.size(); ++axis) {
    into.summed_reach[axis] = std::max(into.summed_reach[axis], from.summed_reach[axis]);
    into.widest_reach[axis] = std::max(into.widest_reach[axis], from.widest_reach[axis]);
  }
}

/// The rows of a table are counted as they are stored, so its length needs at least one live column.
void keep_a_column(const Graph& graph, NodeId length_source, std::vector<bool>& live) {
  const auto* reduce = graph[length_source].kind.find<Node::Reduce>();
  if (reduce == nullptr) return;
  const auto column =
      std::ranges::find_if(reduce->results, [&](NodeId id) { return graph[id].kind.is<Node::Column>(); });
  if (column != reduce->results.end()) live[*column] = true;
}

}  // namespace

AxisSet wrapped_axes(const Node& node) {
  AxisSet axes;
  for (int axis = 0; node.has_pattern(SLABFLOW_WINDOW) && axis < node.domain.axes(); ++axis) {
    axes[axis] = node.invocation()->modes.at(axis)[0] == Mode::wrap && node.arrays[0].access.axes[axis].high > 0;
  }
  return axes;
}

double halo_growth(const Coords& shape, const Coords& reach, double block_elements) {
  double growth = 1;
  for (double edge = 1;; edge *= 1.25) {
    double loaded = 1;
    double given = 1;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const auto length = static_cast<double>(reach[axis] > 0 ? std::max<Index>(shape[axis], 1) : 1);
      const double extent = edge + 2.0 * static_cast<double>(reach[axis]);
      loaded *= std::min(length, extent);
      given *= extent >= length ? length : edge;
    }
    if (edge > 1 && loaded > block_elements) return growth;
    growth = loaded / given;
    if (growth == 1) return 1;
  }
}

AxisSet bounded_axes(const Node& node) {
  if (node.has_pattern(SLABFLOW_DECLARED) || node.has_rows() || own_granule(node).any()) return AxisSet().set();
  AxisSet axes;
  for (const Edge& edge : node.arrays) {
    for (const AxisAccess& along : edge.access.axes) {
      if (along.from >= 0 && (!edge.access.local || along.high > 0)) axes.set(along.from);
    }
  }
  return axes & ~wrapped_axes(node);
}

bool can_continue(const Domain& domain, AxisSet wraps, AxisSet bounded, const Coords& reach) {
  // If the array grew by more than this, a pass of its own would be cheaper.
  constexpr double most_growth = 1.5;
  double growth = 1;
  for (int axis = 0; axis < domain.axes(); ++axis) {
    if (!wraps[axis]) continue;
    if (bounded[axis] || domain.is_open() || domain.bound[axis] == 0) return false;
    growth *= 1 + 2 * static_cast<double>(reach[axis]) / static_cast<double>(domain.bound[axis]);
  }
  return growth <= most_growth;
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
    if (graph[id].kind.is<Node::Length>()) keep_a_column(graph, graph[id].after[0], live);
    if (!graph[id].kind.is<Node::LoopEnd>()) continue;
    const Loop& loop = graph.loops[graph[id].kind.as<Node::LoopEnd>().loop];
    for (const Loop::State& state : loop.states) live[state.current] = live[state.next] = true;
    if (loop.until != no_node) live[loop.until] = true;
    for (const NodeId record : loop.records) {
      // The progress line shows the scalars.
      const NodeId value = graph[record].kind.as<Node::Recorded>().value;
      if (live[record] || graph[value].domain.axes() == 0) live[record] = live[value] = true;
    }
  }
  return live;
}

Cuts choose_cuts(const Graph& graph, const Plan& plan, const std::set<NodeId>& not_kept, double block_elements) {
  using enum Keeping::Reason;
  Cuts cuts{std::vector<std::optional<Keeping>>(graph.nodes.size()), {}};
  const auto is_forced = [&](NodeId id) { return cuts.kept[id] && !cuts.kept[id]->is_optional(); };
  const auto cut = [&](NodeId id, Keeping keeping) {
    if (graph[id].is_streamed() && !is_forced(id) && !(keeping.is_optional() && not_kept.contains(id)))
      cuts.kept[id] = keeping;
  };
  for (const NodeId id : plan.choices.pinned) cut(id, {asked});
  std::vector<Upstream> upstream;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph[id];
    Upstream own = nothing_upstream(node.domain.axes());
    own.costly = node.kind.is<Node::FileInput, Node::BoundInput, Node::Kernel>();
    own.wraps = wrapped_axes(node).any();
    own.granule = own_granule(node);
    own.bounded = bounded_axes(node);
    if (plan.live[id] && node.kind.is<Node::LoopEnd>()) {
      // What every round reads is made once. A plain input that does not fit is as well read from its file.
      for (const NodeId outer : node.after)
        cut(outer, {graph[outer].arrays.empty() && upstream[outer].costly ? repeated : invariant, id});
    } else if (plan.live[id]) {
      const double part = static_cast<double>(node.domain.bound.product()) / plan.resources.ranks;
      for (const Edge& edge : node.arrays) {
        const Node& source = graph[edge.node];
        if (const auto reason = cut_before(node, edge, source, upstream[edge.node],
                                           std::max(std::min(block_elements, part), 4096.0), plan.resources.fuses))
          cut(edge.node, {*reason, id});
        if (edge.access.local && !BlockConstraints{own.granule}.can_join({upstream[edge.node].granule}))
          cut(edge.node, {whole_lines, id});
        const bool chained = source.is_streamed() && !is_forced(edge.node) && source.loop == node.loop;
        absorb(own, through(edge.access, chained ? upstream[edge.node] : nothing_upstream(source.domain.axes())),
               edge.access.local);
        own.shrinks =
            own.shrinks || (!edge.access.local && std::ranges::any_of(edge.access.axes, [](const AxisAccess& along) {
              return along.count() > 1 || std::abs(along.scale) > 1;
            }));
        own.whole_axes =
            own.whole_axes || (node.kind.is<Node::Kernel>() && reads_whole_axes(edge.access, source.domain));
      }
    }
    upstream.push_back(own);
    const AxisAccess* layered = node.layered_axis();
    cuts.constraints.push_back({own.granule, layered == nullptr ? 0 : (layered->from < 0 ? -id : layered->count())});
  }
  return cuts;
}

}  // namespace slabflow
