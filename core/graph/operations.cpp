// Plugin operations as nodes, by their access patterns.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

Array describe_to_plugin(const Node& node, bool in_float64) {
  Array array = array_of(node.dtype, node.domain.shape);
  array.real_dtype = in_float64 ? SLABFLOW_FLOAT64 : node.real;
  std::ranges::copy(node.domain.bound, array.bound);
  for (int axis = 0; axis < array.ndim; ++axis) array.open_axes |= node.domain.is_open(axis) ? 1U << axis : 0;
  return array;
}

Coords symmetric_reach(const slabflow_signature& signature, int axes) {
  Coords reach;
  for (int axis = 0; axis < axes; ++axis)
    reach.push_back(std::max(signature.reach_before[axis], signature.reach_after[axis]));
  return reach;
}

Modes modes_of(const Invocation& invocation) {
  const OptionValue& value = invocation.value("mode");
  Modes modes{};
  for (size_t axis = 0; axis < value.numbers.size(); ++axis) modes.at(axis) = static_cast<Mode>(value.numbers[axis]);
  if (invocation.prepared.signature.refuses_keep != 0 && std::ranges::count(modes, Mode::keep) > 0) {
    refuse(value.where, "{} gives a derivative, so the mode 'keep' cannot copy the input into it", invocation.name);
  }
  return modes;
}

/// Whether the ghost cells of an integer input could not hold the constant that a real result should see.
bool needs_real_ghosts(const Invocation& invocation) {
  if (invocation.prepared.signature.pattern != SLABFLOW_WINDOW) return false;
  const OptionValue& cval = invocation.value("cval");
  const DType input = invocation.inputs[0].dtype;
  return !is_real(input) && is_real(invocation.prepared.results[0].array.dtype) &&
         std::ranges::count(modes_of(invocation), Mode::constant) > 0 &&
         (!cval.late.empty() || !HostArray::scalar(cval.numbers[0]).fits(input));
}

Domain domain_of(const Array& array) {
  Domain domain = Domain::fixed(Coords(std::span(array.shape, array.ndim)));
  domain.bound = Coords(std::span(array.bound, array.ndim));
  return domain;
}

void check_input_count(const Invocation& invocation, Index given, const Location& where) {
  const slabflow_operation& operation = *invocation.operation;
  if (given >= operation.min_inputs && given <= operation.max_inputs) return;
  const bool few = given < operation.min_inputs;
  refuse(where, "{} takes {}{}, not {}", invocation.name,
         operation.min_inputs == operation.max_inputs ? "" : (few ? "at least " : "at most "),
         counted(few ? operation.min_inputs : operation.max_inputs, "input"), given);
}

}  // namespace

GraphBuilder::Results GraphBuilder::build_operation(const std::string& name, std::vector<NodeId> inputs,
                                                    const Tree& step) {
  const auto invocation = std::make_shared<Invocation>();
  invocation->operation = context_.registry.find(name);
  if (invocation->operation == nullptr) refuse(step.where, "no loaded plugin offers the operation '{}'", name);
  invocation->name = name;
  invocation->where = step.where;
  invocation->options = options_of(*invocation->operation);
  const Tree* input_key = step.find("input");
  check_input_count(*invocation, std::ssize(inputs), input_key != nullptr ? input_key->where : step.where);
  for (const slabflow_option* option : invocation->options) {
    const bool required = (option->flags & SLABFLOW_OPTION_REQUIRED) != 0;
    const Tree* tree = required ? &step.require(option->name, name) : step.find(option->name);
    if (option->kind != SLABFLOW_OPTION_INPUT || tree == nullptr) {
      invocation->values.push_back(read_option(*option, tree, graph_[inputs[0]].domain.axes()));
      continue;
    }
    invocation->values.push_back({true, tree->where, {}, {static_cast<double>(inputs.size())}, {}, {}, {}});
    inputs.push_back(build_formula(*tree));
  }
  const std::optional<DType> dtype = read_dtype(step);
  prepare(*invocation, inputs, dtype == SLABFLOW_FLOAT64);

  if (invocation->prepared.unstable.is_corrected != 0) graph_.corrected.push_back(building_.back()->key);

  const int pattern = invocation->prepared.signature.pattern;
  Results results;
  if (pattern == SLABFLOW_REDUCTION || pattern == SLABFLOW_TILES) {
    results = build_reduction(invocation, inputs);
  } else {
    const std::vector<Prepared::Result>& declared = invocation->prepared.results;
    for (int number = 0; number < std::ssize(declared); ++number)
      results.push_back(
          {declared.size() > 1 ? declared[number].name : "", settled(build_kernel(invocation, inputs, number))});
  }
  if (dtype && results.size() == 1) results[0].node = converted(results[0].node, *dtype);
  if (dtype && results.size() > 1 && dtype != SLABFLOW_FLOAT64) {
    refuse(step.find("dtype")->where, "{} has several results; convert one of them in a formula step", name);
  }
  return results;
}

void GraphBuilder::prepare(Invocation& invocation, std::vector<NodeId>& inputs, bool in_float64) {
  for (NodeId& input : inputs) {
    if (in_float64 && graph_[input].dtype == SLABFLOW_FLOAT32) input = converted(input, SLABFLOW_FLOAT64);
    invocation.inputs.push_back(describe_to_plugin(graph_[input], in_float64));
  }
  invocation.prepared = invocation.prepare();
  if (invocation.prepared.signature.joins_types != 0) {
    join_types(inputs);
    for (size_t i = 0; i < inputs.size(); ++i) invocation.inputs[i] = describe_to_plugin(graph_[inputs[i]], in_float64);
    invocation.prepared = invocation.prepare();
  }
  const std::vector<Prepared::Result>& results = invocation.prepared.results;
  const bool stays_whole = results.size() == 1 && !is_real(results[0].array.dtype);
  if (!needs_real_ghosts(invocation) && !(in_float64 && stays_whole)) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = converted(inputs[i], invocation.inputs[i].real_dtype);
    invocation.inputs[i] = describe_to_plugin(graph_[inputs[i]], in_float64);
  }
  invocation.prepared = invocation.prepare();
}

void GraphBuilder::join_types(std::vector<NodeId>& inputs) {
  formula::Builder build;
  const auto value_of = [&](NodeId id) {
    const Node& node = graph_[id];
    return node.domain.axes() == 0 ? build.scalar(id, node.dtype) : build.array(id, {node.dtype, node.real});
  };
  const formula::Value condition = build.scalar(no_node, SLABFLOW_BOOL);
  formula::Value joined = value_of(inputs[0]);
  for (const NodeId input : inputs) joined = build.where(condition, joined, value_of(input));
  for (NodeId& input : inputs) input = converted(input, joined.type.dtype);
}

void GraphBuilder::add_declared_edge(const slabflow_access& declared, NodeId input, Node& node) const {
  const Domain& source = graph_[input].domain;
  const auto axes = static_cast<size_t>(node.domain.axes());
  const Box limits{Coords(std::span(declared.begin, axes)), Coords(std::span(declared.end, axes))};
  Access access;
  if (!limits.contains(Box::whole(node.domain.bound)))
    access.support = intersection(limits, Box::whole(node.domain.shape));
  for (int axis = 0; axis < source.axes(); ++axis) {
    const auto [follows, scale, first, count, divisor] = declared.axes[axis];
    access.axes.push_back(follows < 0 ? AxisAccess{-1, 1, first, first + count}
                                      : AxisAccess{follows, scale, first, first + count - std::abs(scale), divisor});
    if (follows < 0 || !source.is_open(axis)) continue;
    if (node.domain.is_open(follows) && node.domain.length_source[follows] != source.length_source[axis])
      refuse({}, "{} lines up two lengths that depend on data, and could differ", node.invocation->name);
    node.domain.follow(follows, source, axis,
                       node.domain.bound[follows] == source.bound[axis] && std::abs(scale) == 1 ? no_node : next_id());
  }
  node.arrays.push_back({input, access});
}

NodeId GraphBuilder::build_kernel(const std::shared_ptr<const Invocation>& invocation,
                                  const std::vector<NodeId>& inputs, int number) {
  const Prepared& prepared = invocation->prepared;
  const Array& result = prepared.results[number].array;
  const Domain source = graph_[inputs[0]].domain;
  Node node = new_node(NodeKind::kernel, result.dtype, source);
  node.real = result.real_dtype;
  node.invocation = invocation;
  node.number = number;
  node.after = invocation->late_nodes();
  if (prepared.signature.pattern == SLABFLOW_POINTWISE) {
    node.domain = common_domain(inputs, true);
    for (const NodeId input : inputs) node.arrays.push_back(broadcast_edge(input, node.domain));
  } else if (prepared.signature.pattern == SLABFLOW_WINDOW) {
    if (source.axes() == 0)
      refuse({}, "{} needs an array, but '{}' is a scalar", invocation->name, graph_[inputs[0]].label);
    node.modes = modes_of(*invocation);
    node.domain = common_domain(inputs, false);
    for (const NodeId input : inputs)
      node.arrays.push_back({input, Access::around(symmetric_reach(prepared.signature, source.axes()))});
  } else {
    node.domain = domain_of(result);
    for (const slabflow_access& access : prepared.accesses) add_declared_edge(access, inputs[access.input], node);
  }
  return add(std::move(node));
}

GraphBuilder::Results GraphBuilder::build_reduction(const std::shared_ptr<const Invocation>& invocation,
                                                    const std::vector<NodeId>& inputs) {
  const Prepared& prepared = invocation->prepared;
  Node node = new_node(NodeKind::reduce, SLABFLOW_BOOL, common_domain(inputs, false));
  node.invocation = invocation;
  node.tile_edge = std::max<Index>(prepared.unstable.tile_edge, 1);
  node.after = invocation->late_nodes();
  const Access access = Access::around(symmetric_reach(prepared.signature, node.domain.axes()));
  for (const NodeId input : inputs) node.arrays.push_back({input, access});
  NodeId round = add(node);
  while (node.number++ < prepared.signature.extra_rounds) {
    node.after = invocation->late_nodes();
    node.after.insert(node.after.begin(), round);
    round = add(node);
  }
  Results results;
  for (const Prepared::Result& result : prepared.results) {
    results.push_back({result.name, build_reduction_result(round, static_cast<int>(results.size()))});
    graph_.nodes[round].results.push_back(results.back().node);
  }
  return results;
}

NodeId GraphBuilder::build_reduction_result(NodeId reduce, int number) {
  const Prepared& prepared = graph_[reduce].invocation->prepared;
  const Array& array = prepared.results[number].array;
  const slabflow_result_role role = prepared.unstable.roles[number];
  Node node = new_node(role == SLABFLOW_COLUMN ? NodeKind::column : NodeKind::result, array.dtype, domain_of(array));
  node.after = {reduce};
  if (role == SLABFLOW_DENSE) {
    node = graph_[reduce];
    node.kind = NodeKind::kernel;
    node.dtype = array.dtype;
    node.results.clear();
  } else if (role == SLABFLOW_COLUMN) {
    const auto known = found_.table_rows.find(reduce);
    node.domain.shape[0] = known == found_.table_rows.end() ? array.bound[0] : known->second;
    node.domain.length_source[0] = reduce;
  } else {
    // A result that keeps an open axis has the bound and the length of that axis.
    const Domain& source = graph_[reduce].domain;
    for (int axis = 0; !prepared.accesses.empty() && axis < source.axes(); ++axis) {
      if (const int kept_as = prepared.accesses[0].axes[axis].follows; kept_as >= 0)
        node.domain.follow(kept_as, source, axis);
    }
  }
  node.real = array.real_dtype;
  node.number = number;
  return add(std::move(node));
}

}  // namespace slabflow
