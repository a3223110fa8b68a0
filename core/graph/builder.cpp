#include "core/graph/builder.hpp"

#include "core/base/text.hpp"
#include "core/formula/decoding.hpp"
#include "core/formula/kernel.hpp"
#include "core/graph/annotations.hpp"
#include "core/graph/shapes.hpp"

namespace slabflow {

namespace {

using formula::Op;
using formula::Symbol;

void check_indices(const formula::Program& program, int axes) {
  for (const int axis : program.payloads(Op::index)) {
    if (axes == 0) {
      refuse({},
             "index() and random() need a shape, but this formula has no array to take one from; use an array in it, "
             "or move it to 'inputs' and give it a 'shape'");
    }
    if (axis != formula::flat_index && (axis < -axes || axis >= axes)) {
      refuse(
          {},
          "index({}) asks for an axis that does not exist: the result of this formula has {}, and the first axis is 0",
          axis, counted(axes, "axis", "axes"));
    }
  }
}

Symbol symbol_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.domain.axes() > 0 || !node.is_replicated()) return {Symbol::Kind::array, id, {node.dtype, node.real}};
  if (const auto* constant = node.kind.find<Node::Constant>()) return {Symbol::Kind::constant, id, {}, constant->value};
  return {Symbol::Kind::scalar, id, {node.dtype, {}}};
}

}  // namespace

NodeId GraphBuilder::add(Node node) {
  const auto id = static_cast<NodeId>(graph_.nodes.size());
  if (node.label.empty()) node.label = step_.label;
  node.where = step_.where;
  infer_shape(graph_, {}, id, node);
  if (!is_addressable(node.domain.bound))
    refuse(node.where, "an array of the shape {} would have more than 2^56 elements, which is the limit",
           describe(node.domain));
  for (const NodeId dependency : node.dependencies()) node.loop = std::max(node.loop, graph_[dependency].loop);
  if (node.kind.is<Node::Formula, Node::Kernel, Node::Reduce>() && !node.has_pattern(SLABFLOW_DECLARED)) {
    std::vector<std::string> warnings;
    node.annotation.axes = broadcast_axes(graph_, node, warnings);
    for (const std::string& warning : warnings) {
      if (std::ranges::count(graph_.remarks, warning, &Remark::text) == 0)
        remark(Remark::Kind::warning, node.where, warning);
    }
  }
  node.annotation.axes.resize(node.domain.axes());
  graph_.nodes.push_back(std::move(node));
  return id;
}

NodeId GraphBuilder::file_input(std::shared_ptr<Source> source, Selection selection,
                                const std::optional<HostArray>& missing) {
  const SourceInfo& info = source->info();
  if (info.differs_from_0_1_0) graph_.changed_since_0_1_0.push_back(step_.label);
  const std::optional<std::string> reversal = selection.turn_forwards();
  const Domain domain = Domain::fixed(selection.shape);
  Annotation annotation = info.annotation;
  annotation.axes.assign(domain.axes(), {});
  annotation.is_coordinate = annotation.is_coordinate && domain.axes() == 1;
  for (size_t axis = 0; axis < info.annotation.axes.size(); ++axis) {
    const AxisAccess& along = selection.access.axes[axis];
    if (along.from < 0) continue;
    Axis own = info.annotation.axes[axis].fitted_to(info.shape[static_cast<int>(axis)]);
    // A name becomes a path in the files that are written.
    if (own.name.find('/') != std::string::npos || own.name.starts_with('.')) own.name.clear();
    annotation.axes[along.from] =
        own.sampled(static_cast<double>(along.low), static_cast<double>(along.scale), domain.shape[along.from]);
  }
  NodeId id = add({.kind = Node::FileInput{std::move(source), std::move(selection)},
                   .dtype = info.packing.type_read(info.dtype),
                   .domain = domain});
  for (formula::Compiled& step : decoding_of(info, missing)) {
    for (formula::Instruction& instruction : step.program.code) {
      if (instruction.op == Op::load) instruction.payload = id;
    }
    id = add_program(step);
  }
  annotate(id, std::move(annotation));
  return reversal ? select(id, *reversal) : scalar_if_axisless(id);
}

NodeId GraphBuilder::bound_input(const BoundArray& array) {
  return scalar_if_axisless(add({.kind = Node::BoundInput{array.holding},
                                 .dtype = array.dtype,
                                 .real = array.real,
                                 .domain = Domain::fixed(array.shape),
                                 .annotation = array.annotation}));
}

NodeId GraphBuilder::constant(HostArray value) {
  Node node{.kind = Node::Constant{}, .dtype = value.dtype(), .domain = Domain::fixed(value.shape())};
  node.kind = Node::Constant{std::move(value)};
  return add(std::move(node));
}

const HostArray* GraphBuilder::constant_value(NodeId id) const {
  return graph_[id].kind.is<Node::Constant>() ? &graph_[id].kind.as<Node::Constant>().value : nullptr;
}

NodeId GraphBuilder::formula(const formula::Expression& expression, const Resolver& resolve, std::optional<DType> dtype,
                             const Domain* shape) {
  std::map<const formula::Expression*, std::string> units;
  NodeId whole = no_node;
  const auto symbol = [&](const formula::Expression& part) {
    const NodeId id = resolve(part);
    units[&part] = graph_[id].annotation.units;
    if (&part == &expression) whole = id;
    return symbol_of(graph_, id);
  };
  const formula::Compiled compiled = formula::compile(expression, symbol, dtype);
  const auto first_new = static_cast<NodeId>(graph_.nodes.size());
  const NodeId id = add_program(compiled, shape);
  if (id < first_new) return id;
  Annotation& annotation = graph_.nodes[id].annotation;
  if (whole == no_node) {
    annotation.units = units_of(expression, units);
  } else {
    const Annotation& own = graph_[whole].annotation;
    annotation = {std::move(annotation.axes), own.units, own.long_name, own.calendar};
  }
  return id;
}

NodeId GraphBuilder::add_program(const formula::Compiled& compiled, const Domain* shape) {
  const formula::Program& program = compiled.program;
  const std::vector<NodeId> loads = program.payloads(Op::load);
  const DType part = part_type_of(program.dtype);
  const DType real = is_real(part) ? part : compiled.type.real.value_or(real_type_of(program.dtype));
  Node node{.kind = Node::Formula{program, shape != nullptr ? *shape : Domain{}},
            .dtype = program.dtype,
            .real = real,
            .after = program.payloads(Op::scalar)};
  infer_shape(graph_, {}, no_node, node);
  if (shape != nullptr && node.domain.bound != shape->bound)
    refuse({}, "the formula gives an array of the shape {}, which does not fit the 'shape' of this input, {}",
           describe(node.domain), describe(*shape));
  check_indices(program, node.domain.axes());
  if (loads.size() + program.payloads(Op::index).size() > formula::most_operands)
    refuse({}, "a formula may use {} arrays at most; split it into several steps", formula::most_operands);

  if (program.code.size() == 1 && loads.size() == 1) {
    const Node& only = graph_[loads[0]];
    if (only.dtype == program.dtype && only.real == real && only.domain.same_as(node.domain)) return loads[0];
  }
  if (node.domain.axes() == 0 && loads.empty()) {
    if (node.after.empty()) return constant(formula::evaluate(program));
    node.kind = Node::Scalar{program};
  }
  return add(std::move(node));
}

NodeId GraphBuilder::formula(const std::string& text, const std::vector<NodeId>& arrays, std::optional<DType> dtype,
                             const Domain* shape) {
  const Resolver resolve = [&](const formula::Expression& part) {
    if (part.word == "size" && part.operands.size() == 2) {
      const NodeId array = formula(part.operands[0], resolve);
      return length_of(array, axis_of(array, formula(part.operands[1], resolve), part.word));
    }
    const auto position = static_cast<size_t>(part.word[0] - 'a');
    if (part.word.size() != 1 || position >= arrays.size())
      refuse({}, "a plugin is faulty: its formula uses '{}', which is no array of the step", part.word);
    return arrays[position];
  };
  return formula(formula::parse(text), resolve, dtype, shape);
}

NodeId GraphBuilder::converted(NodeId id, DType dtype) {
  return graph_[id].dtype == dtype ? id : formula("a", {id}, dtype);
}

int GraphBuilder::axis_of(NodeId array, NodeId axis, const std::string& function) const {
  const int axes = graph_[array].domain.axes();
  const HostArray* number = constant_value(axis);
  if (number == nullptr || is_real(number->dtype()) || number->exact() < -axes || number->exact() >= axes) {
    refuse({}, "the second argument of {}() must be an axis of the first, which has {}", function,
           counted(axes, "axis", "axes"));
  }
  return (number->get<int>() + axes) % axes;
}

NodeId GraphBuilder::coordinates_of(NodeId array, int axis, bool broadcasts) {
  const Axis own = graph_[array].annotation.axes[axis];
  const Domain domain = graph_[array].domain;
  if (!own.has_coordinates() || domain.is_open(axis)) {
    refuse({}, "axis {} of '{}' has no coordinates that are known before the run; {}",
           own.name.empty() ? std::to_string(axis) : own.name, graph_[array].label,
           own.picked_by >= 0
               ? "the data choose its elements, so take the same elements of the coordinates in a step of their own"
               : "'spacing' on an input gives its axes coordinates");
  }
  Coords shape = Coords::filled(broadcasts ? domain.axes() - axis : 1, 1);
  shape[0] = domain.shape[axis];
  NodeId id = no_node;
  if (own.even) {
    const Domain line = Domain::fixed(shape);
    id = formula(fmt::format("{:#} + index(0) * {:#}", own.even->origin, own.even->spacing), {}, SLABFLOW_FLOAT64,
                 &line);
  } else {
    HostArray values(own.listed->dtype(), shape);
    values.words() = own.listed->words();
    id = constant(std::move(values));
  }
  const auto attribute = [&](const char* name) { return own.attributes.contains(name) ? own.attributes.at(name) : ""; };
  Annotation annotation{{own}, own.unit, attribute("long_name"), attribute("calendar"), shape.size() == 1};
  annotation.axes.resize(shape.size());
  annotate(id, std::move(annotation));
  return id;
}

NodeId GraphBuilder::length_of(NodeId array, int axis) {
  const Domain domain = graph_[array].domain;
  if (!domain.is_open(axis)) return constant(HostArray::scalar(domain.shape[axis]));
  return add({.kind = Node::Length{array, axis},
              .dtype = SLABFLOW_INT64,
              .after = {static_cast<NodeId>(domain.length_source[axis])}});
}

NodeId GraphBuilder::gathered(NodeId id, Node::Gather::Use use) {
  return add({.kind = Node::Gather{use},
              .dtype = graph_[id].dtype,
              .arrays = {{id, Access::same_place(graph_[id].domain.axes())}},
              .annotation = graph_[id].annotation});
}

NodeId GraphBuilder::replicated(NodeId id) {
  return graph_[id].is_replicated() ? id : gathered(id, Node::Gather::Use::values);
}

void GraphBuilder::hold_in(OptionValue& value, NodeId id) {
  value.shape = graph_[id].domain.shape;
  value.numbers.assign(value.shape.product(), 1);
  value.late = {{0, replicated(id)}};
}

NodeId GraphBuilder::scalar_if_axisless(NodeId id) { return graph_[id].domain.axes() == 0 ? replicated(id) : id; }

void GraphBuilder::remark(Remark::Kind kind, const Location& where, const std::string& text) {
  graph_.remarks.push_back({kind, where.text(), text});
}

NodeId GraphBuilder::saved_node(const Output& output, const std::string& name) const {
  for (size_t entry = 0; entry < output.nodes.size(); ++entry) {
    if (output.spec.arrays[entry].name == name && output.spec.arrays[entry].selection.empty())
      return output.nodes[entry];
  }
  const std::vector<SavedArray>& asked = output.request.spec.arrays;
  const auto own = std::ranges::find(asked, name, &SavedArray::name);
  // The format may have chosen other results of a saved step.
  return own != asked.end()
             ? output.request.arrays[own - asked.begin()]
             : std::ranges::find(graph_.names, output.spec.point.prefix() + name, &NamedNode::name)->node;
}

NodeId GraphBuilder::derived(const Output& output, const Derivation& derivation) {
  std::vector<NodeId> inputs;
  for (const std::string& name : derivation.inputs) inputs.push_back(saved_node(output, name));
  enter({graph_[inputs[0]].label, output.spec.where});
  const OptionValue value{.given = true,
                          .where = step_.where,
                          .shape = {std::ssize(derivation.numbers)},
                          .numbers = derivation.numbers,
                          .text = derivation.text};
  return at_location(step_.where, [&] {
    const NodeId result = operation(derivation.operation, inputs, {{derivation.option, value}})[0].node;
    return converted(result, graph_[inputs[0]].dtype);
  });
}

void GraphBuilder::add_output(Output::Request request) {
  Output output{{}, {}, std::move(request)};
  lay_out(graph_, {}, formats_, output);
  const OutputSpec& spec = output.spec;
  for (const std::string& warning : spec.warnings)
    remark(Remark::Kind::warning, spec.where, spec.path.string() + ": " + warning);
  for (const SavedArray& array : spec.arrays) {
    NodeId id = array.derivation ? derived(output, *array.derivation) : saved_node(output, array.name);
    if (!array.selection.empty()) {
      enter({graph_[id].label, spec.where});
      output.selections[static_cast<int>(output.nodes.size())] = static_cast<NodeId>(graph_.nodes.size());
      id = select(id, array.selection);
    }
    output.nodes.push_back(id);
  }
  describe_saved_arrays(graph_, output);
  graph_.outputs.push_back(std::move(output));
}

void GraphBuilder::deliver(const NamedNode& array) {
  if (graph_[array.node].domain.axes() == 0)
    refuse({},
           "this result is a scalar, and only an array can be bound to your memory; ask for its value after the run");
  enter({array.name, graph_[array.node].where});
  graph_.delivered.push_back({array.name, graph_[array.node].is_streamed() ? array.node : select(array.node, "...")});
}

void GraphBuilder::keep(const NamedNode& value) {
  const bool is_scalar = graph_[value.node].domain.axes() == 0;
  if (std::ranges::count(is_scalar ? graph_.scalars : graph_.delivered, value.name, &NamedNode::name) > 0) return;
  is_scalar ? report(value) : deliver(value);
}

}  // namespace slabflow
