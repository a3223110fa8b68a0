#include "core/graph/graph.hpp"

namespace slabflow {

void Domain::push_back(const Domain& other, int axis) {
  shape.push_back(other.shape[axis]);
  bound.push_back(other.bound[axis]);
  length_source.push_back(other.length_source[axis]);
  resized_by.push_back(other.resized_by[axis]);
}

void Domain::follow(int axis, const Domain& other, int other_axis, NodeId cut_by) {
  length_source[axis] = other.length_source[other_axis];
  resized_by[axis] = is_open(axis) && cut_by != no_node ? cut_by : other.resized_by[other_axis];
}

std::string describe(const Domain& domain) {
  std::string text;
  for (int axis = 0; axis < domain.axes(); ++axis) {
    const bool unknown = domain.is_open(axis) && domain.shape[axis] == domain.bound[axis];
    text += fmt::format(fmt::runtime(unknown ? "{}(<={})" : "{}{}"), axis == 0 ? "" : "x", domain.shape[axis]);
  }
  return text.empty() ? "scalar" : text;
}

const Invocation* Node::invocation() const {
  if (const auto* kernel = kind.find<Kernel>()) return kernel->invocation.get();
  return kind.is<Reduce>() ? kind.as<Reduce>().invocation.get() : nullptr;
}

Index Node::granule(int axis) const {
  const Invocation* own = invocation();
  if (own == nullptr || (keyed_source() != no_node && arrays.empty())) return 1;
  return std::max({Index{1}, own->prepared.unstable.tile_edge, own->prepared.signature.granule[axis]});
}

const AxisAccess* Node::layered_axis() const {
  for (const Edge& edge : arrays) {
    if (const AxisAccess* axis = edge.access.layered_axis()) return axis;
  }
  return nullptr;
}

std::vector<NodeId> Node::dependencies() const {
  std::vector<NodeId> all = after;
  for (const Edge& edge : arrays) all.push_back(edge.node);
  return all;
}

Occasions Graph::occasions_in(const Loop& loop, Index round) const {
  Occasions due = every_round | (loop.until != no_node && round % loop.every == 0 ? when_tested : 0);
  for (size_t i = 0; i < loop.records.size(); ++i)
    due |= round % nodes[loop.records[i]].kind.as<Node::Recorded>().every == 0 ? when_recorded(i) : 0;
  return due;
}

Index Graph::plain_rounds_after(const Loop& loop, Index round) const {
  Index count = loop.times - round;
  const auto stop_before = [&](Index every) { count = std::min(count, every - 1 - round % every); };
  if (loop.until != no_node) stop_before(loop.every);
  for (const NodeId record : loop.records) stop_before(nodes[record].kind.as<Node::Recorded>().every);
  return count;
}

std::vector<OutputSpec> Graph::output_specs() const {
  std::vector<OutputSpec> specs;
  for (const Output& output : outputs) specs.push_back(output.spec);
  return specs;
}

}  // namespace slabflow
