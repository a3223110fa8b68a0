#include "core/graph/shapes.hpp"

#include "core/base/text.hpp"
#include "core/graph/annotations.hpp"

namespace slabflow {

namespace {

/// Whether broadcasting may repeat the array along this axis: it lacks the axis, or has the fixed length 1 there.
bool stretches(const Domain& domain, int axis) {
  return axis < 0 || (!domain.is_open(axis) && domain.bound[axis] == 1);
}

bool is_found(const FoundLengths& found, const Domain& domain, int axis) {
  const auto source = static_cast<NodeId>(domain.length_source[axis]);
  return source == no_node || found.table_rows.contains(source) || found.positions.contains(source) ||
         found.rounds.contains(source);
}

/// The shape that these arrays broadcast to, or must all have.
Domain common_domain(const Graph& graph, const FoundLengths& found, const std::vector<NodeId>& arrays,
                     bool may_broadcast, Domain domain = {}) {
  if (!may_broadcast) domain = graph[arrays[0]].domain;
  for (const NodeId id : arrays) {
    const Domain& other = graph[id].domain;
    const int axes = std::max(domain.axes(), other.axes());
    bool fits = may_broadcast || other.axes() == domain.axes();
    Domain both;
    for (int axis = 0; fits && axis < axes; ++axis) {
      const int mine = axis - (axes - domain.axes());
      const int theirs = axis - (axes - other.axes());
      if (may_broadcast && mine >= 0 && stretches(other, theirs)) {
        both.push_back(domain, mine);
      } else if (may_broadcast && stretches(domain, mine)) {
        both.push_back(other, theirs);
      } else {
        fits = domain.shape[mine] == other.shape[theirs] || !is_found(found, domain, mine) ||
               !is_found(found, other, theirs);
        const bool take_theirs = domain.is_open(mine) && !other.is_open(theirs);
        both.push_back(take_theirs ? other : domain, take_theirs ? theirs : mine);
      }
    }
    if (!fits) {
      const auto owner = std::ranges::find(arrays, domain.shape, [&](NodeId one) { return graph[one].domain.shape; });
      refuse({}, "'{}' has the shape {}, which {} {}{}{}", graph[id].label, describe(other),
             may_broadcast ? "does not broadcast with the shape" : "differs from the first input's shape",
             describe(domain),
             may_broadcast && owner != arrays.end() ? fmt::format(" of '{}'", graph[*owner].label) : "",
             may_broadcast && other.axes() != domain.axes()
                 ? "; as in NumPy, shapes are matched from their last axes. If an array comes from a sum, mean or the "
                   "like over later axes, give that step keepdims: true"
                 : "");
    }
    domain = both;
  }
  return domain;
}

Edge broadcast_edge(const Graph& graph, NodeId id, const Domain& to) {
  const Domain& from = graph[id].domain;
  Edge edge{id, {{}, from.axes() == to.axes()}};
  for (int axis = 0; axis < from.axes(); ++axis) {
    const int followed = axis + to.axes() - from.axes();
    const bool repeats = stretches(from, axis) && !stretches(to, followed);
    edge.access.axes.push_back(repeats ? AxisAccess{-1, 1, 0, 1} : AxisAccess{followed});
    edge.access.local = edge.access.local && !repeats;
  }
  return edge;
}

Domain domain_of(const Array& array) {
  Domain domain = Domain::fixed(Coords(std::span(array.shape, array.ndim)));
  domain.bound = Coords(std::span(array.bound, array.ndim));
  return domain;
}

void broadcast(const Graph& graph, const FoundLengths& found, const std::vector<NodeId>& arrays, const Domain& least,
               Node& node) {
  node.domain = common_domain(graph, found, arrays, true, least);
  for (const NodeId array : arrays) node.arrays.push_back(broadcast_edge(graph, array, node.domain));
}

/// Sets the shape and the accesses of a node that is a window or a reduction.
void read_around(const Graph& graph, const FoundLengths& found, const Invocation& invocation, Node& node) {
  node.domain = common_domain(graph, found, invocation.input_nodes, false);
  const slabflow_signature& signature = invocation.prepared.signature;
  Coords reach;
  for (int axis = 0; axis < node.domain.axes(); ++axis)
    reach.push_back(std::max(signature.reach_before[axis], signature.reach_after[axis]));
  for (const NodeId input : invocation.input_nodes) node.arrays.push_back({input, Access::around(reach)});
}

/// If every rank gathers the list that indexes an axis, the access along that axis becomes a mapping through the list.
void map_axis(const Graph& graph, const FoundLengths& found, const Invocation& invocation, int list, Index length,
              AxisAccess& along) {
  const Node& positions = graph[invocation.input_nodes[list]];
  const std::vector<slabflow_access>& accesses = invocation.prepared.accesses;
  const auto own = std::ranges::find(accesses, list, &slabflow_access::input);
  if (!positions.kind.is<Node::Picked>() || own == accesses.end()) return;
  const auto known = found.positions.find(positions.after[0]);
  along.from = own->axes[0].follows;
  along.low = along.high = 0;
  along.in_layers = false;
  along.mapping.emplace(AxisAccess::Mapping{length, known == found.positions.end() ? nullptr : known->second});
}

void add_declared_edge(const Graph& graph, const FoundLengths& found, const slabflow_access& declared, NodeId id,
                       Node& node) {
  const Invocation& invocation = *node.invocation();
  const NodeId input = invocation.input_nodes[declared.input];
  const Domain& source = graph[input].domain;
  const auto axes = static_cast<size_t>(node.domain.axes());
  const Box limits{Coords(std::span(declared.begin, axes)), Coords(std::span(declared.end, axes))};
  Access access;
  if (!limits.contains(Box::whole(node.domain.bound)))
    access.support = intersection(limits, Box::whole(node.domain.shape));
  for (int axis = 0; axis < source.axes(); ++axis) {
    const auto [follows, scale, first, count, divisor, in_layers, indexed_by] = declared.axes[axis];
    AxisAccess& along = access.axes.emplace_back();
    along.from = follows;
    along.scale = follows < 0 ? 1 : scale;
    along.divisor = follows < 0 ? 1 : divisor;
    along.low = first;
    along.high = first + count - (follows < 0 ? 0 : std::abs(scale));
    along.in_layers = in_layers != 0;
    if ((declared.slanted_axes >> axis & 1) != 0) {
      if (source.is_open(axis))
        refuse({},
               "the length of axis {} depends on the data, but this step needs a length that is known before the run",
               axis);
      along.high = first + count;
      along.slant.emplace(
          AxisAccess::Slant{declared.offsets[axis], std::to_array(declared.slopes[axis]), source.shape[axis]});
    }
    if (indexed_by > 0) map_axis(graph, found, invocation, indexed_by, source.shape[axis], along);
    if (follows < 0 || along.mapping || !source.is_open(axis)) continue;
    if (node.domain.is_open(follows) && node.domain.length_source[follows] != source.length_source[axis])
      refuse({}, "{} would combine two axes whose lengths depend on the data and could differ", invocation.name);
    node.domain.follow(follows, source, axis, node.domain.bound[follows] == source.bound[axis] ? no_node : id);
  }
  node.arrays.push_back({input, access});
}

void shape_result(const Node& reduce, const FoundLengths& found, int number, Node& node) {
  const Prepared& prepared = reduce.invocation()->prepared;
  node.domain = domain_of(prepared.results[number].array);
  const uint32_t found_axes = node.kind.is<Node::Column>() ? 1 : prepared.unstable.found_axes;
  for (int axis = 0; axis < node.domain.axes(); ++axis) {
    if ((found_axes >> axis & 1) == 0) continue;
    const auto rows = found.table_rows.find(node.after[0]);
    node.domain.shape[axis] = rows == found.table_rows.end() ? node.domain.bound[axis] : rows->second;
    node.domain.length_source[axis] = node.after[0];
  }
  // A result that keeps an open axis has the bound and the length of that axis.
  for (int axis = 0; !prepared.accesses.empty() && axis < reduce.domain.axes(); ++axis) {
    if (const int kept_as = prepared.accesses[0].axes[axis].follows; kept_as >= 0)
      node.domain.follow(kept_as, reduce.domain, axis);
  }
}

void shape_reduce(const Graph& graph, const FoundLengths& found, Node& node) {
  if (!node.has_pattern(SLABFLOW_KEYED)) return read_around(graph, found, *node.invocation(), node);
  broadcast(graph, found, node.invocation()->input_nodes, {}, node);
}

void shape_kernel(const Graph& graph, const FoundLengths& found, NodeId id, Node& node) {
  const Invocation& invocation = *node.invocation();
  const int result = node.kind.as<Node::Kernel>().result;
  if (invocation.prepared.unstable.roles[result] == SLABFLOW_FROM_ROWS)
    return shape_result(graph[node.keyed_source()], found, result, node);
  if (node.has_pattern(SLABFLOW_POINTWISE)) return broadcast(graph, found, invocation.input_nodes, {}, node);
  if (!node.has_pattern(SLABFLOW_DECLARED)) return read_around(graph, found, invocation, node);
  node.domain = domain_of(invocation.prepared.results[result].array);
  for (const slabflow_access& access : invocation.prepared.accesses) add_declared_edge(graph, found, access, id, node);
  // An access to an element's own place is local only if the two arrays have the same shape whatever the data are.
  for (Edge& edge : node.arrays) {
    edge.access.local = !graph[edge.node].domain.is_open() && graph[edge.node].domain.same_as(node.domain) &&
                        edge.access.cell() == Coords::filled(node.domain.axes(), 1);
  }
}

void shape_picked(const Graph& graph, const FoundLengths& found, Node& node) {
  const NodeId gather = node.after[0];
  const Domain& list = graph[gather].domain;
  node.domain = Domain::fixed(list.bound);
  if (graph[gather].kind.as<Node::Gather>().use != Node::Gather::Use::mask) return;
  const auto [array, axis] = node.kind.as<Node::Picked>();
  const Domain& source = graph[array].domain;
  if (is_found(found, list, 0) && is_found(found, source, axis) && list.shape[0] != source.shape[axis])
    refuse({}, "the mask in 'where' has {}, but axis {} of the input has {}; the two must be equally long",
           counted(list.shape[0], "element"), axis, source.shape[axis]);
  node.domain.length_source[0] = gather;
  if (found.positions.contains(gather)) node.domain.shape = found.positions.at(gather)->list.shape();
}

void shape_recorded(const Graph& graph, const FoundLengths& found, NodeId id, Node& node) {
  const NodeId end = node.after[0];
  const Loop& loop = graph.loops[graph[end].kind.as<Node::LoopEnd>().loop];
  const Node::Recorded& record = node.kind.as<Node::Recorded>();
  node.domain = Domain::fixed({loop.times / record.every});
  if (loop.until != no_node) {
    // Records that are taken equally often have one length.
    const auto first = std::ranges::find(loop.records, record.every,
                                         [&](NodeId other) { return graph[other].kind.as<Node::Recorded>().every; });
    node.domain.length_source[0] = end;
    node.domain.resized_by[0] = first == loop.records.end() ? id : *first;
    if (found.rounds.contains(end)) node.domain.shape[0] = found.rounds.at(end) / record.every;
  }
  for (int axis = 0; axis < graph[record.value].domain.axes(); ++axis)
    node.domain.push_back(graph[record.value].domain, axis);
}

}  // namespace

void infer_shape(const Graph& graph, const FoundLengths& found, NodeId id, Node& node) {
  if (node.kind.is<Node::Formula, Node::Kernel, Node::Reduce>()) node.arrays.clear();
  if (const auto* formula = node.kind.find<Node::Formula>())
    broadcast(graph, found, formula->program.payloads(formula::Op::load), formula->least_domain, node);
  if (node.kind.is<Node::Kernel>()) shape_kernel(graph, found, id, node);
  if (node.kind.is<Node::Reduce>()) shape_reduce(graph, found, node);
  if (node.kind.is<Node::Gather>()) node.domain = graph[node.arrays[0].node].domain;
  if (node.kind.is<Node::Picked>()) shape_picked(graph, found, node);
  if (node.kind.is<Node::Recorded>()) shape_recorded(graph, found, id, node);
  if (const auto* state = node.kind.find<Node::State>()) node.domain = graph[state->first].domain;
  if (const auto* column = node.kind.find<Node::Column>())
    shape_result(graph[node.after[0]], found, column->number, node);
  if (const auto* result = node.kind.find<Node::Result>();
      result != nullptr && graph[node.after[0]].kind.is<Node::Reduce>())
    shape_result(graph[node.after[0]], found, result->number, node);
}

void prepare_invocation(const Graph& graph, Invocation& invocation) {
  invocation.inputs.clear();
  for (const NodeId id : invocation.input_nodes) {
    const Node& node = graph[id];
    Array& array = invocation.inputs.emplace_back(array_of(node.dtype, node.domain.shape));
    array.real_dtype = invocation.in_float64 ? SLABFLOW_FLOAT64 : node.real;
    std::ranges::copy(node.domain.bound, array.bound);
    for (int axis = 0; axis < array.ndim; ++axis) array.open_axes |= node.domain.is_open(axis) ? 1U << axis : 0;
  }
  invocation.prepared = invocation.prepare();
}

void lay_out(const Graph& graph, const FoundLengths& found, const OutputChecker& formats, Output& output) {
  OutputSpec& spec = output.spec = output.request.spec;
  for (size_t i = 0; i < spec.arrays.size(); ++i) {
    const Node& node = graph[output.request.arrays[i]];
    spec.arrays[i].dtype = node.dtype;
    spec.arrays[i].shape = node.domain.shape;
    spec.arrays[i].annotation = with_found_coordinates(graph, found, node.annotation);
    output.request.stated[i].apply_to(spec.arrays[i].annotation);
    if (const auto* record = node.kind.find<Node::Recorded>()) spec.arrays[i].rounds_per_entry = record->every;
    if (node.domain.is_open()) spec.arrays[i].bound = node.domain.bound;
    for (int axis = 0; axis < node.domain.axes(); ++axis)
      spec.arrays[i].awaits_length = spec.arrays[i].awaits_length || !is_found(found, node.domain, axis);
  }
  for (size_t i = 0; i < spec.steps.size(); ++i) {
    const Node& maker = graph[output.request.steps[i]];
    Annotation input = with_found_coordinates(graph, found, maker.annotation);
    output.request.stated[spec.arrays.size() + i].apply_to(input);
    spec.steps[i].input_shape = maker.domain.shape;
    spec.steps[i].input_axes = input.axes;
  }
  at_location(spec.where, [&] { formats.lay_out(spec); });
}

void describe_saved_arrays(Graph& graph, Output& output) {
  // The selection from an open array changes when the lengths are found. Giving it a domain that equals no other keeps
  // it in a pass of its own.
  for (const auto& [entry, id] : output.selections) {
    Node& node = graph.nodes[id];
    if (graph[node.arrays[0].node].domain.is_open()) node.domain.resized_by = Coords::filled(node.domain.axes(), id);
  }
  for (size_t i = 0; i < output.nodes.size(); ++i) {
    output.spec.arrays[i].dtype = graph[output.nodes[i]].dtype;
    output.spec.arrays[i].shape = graph[output.nodes[i]].domain.shape;
  }
}

}  // namespace slabflow
