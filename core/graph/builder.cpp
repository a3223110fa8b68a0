#include "core/graph/builder.hpp"

#include "core/base/text.hpp"
#include "core/formula/decoding.hpp"
#include "core/formula/kernel.hpp"
#include "core/graph/shapes.hpp"

namespace slabflow {

namespace {

using formula::Op;
using formula::Symbol;

void check_indices(const formula::Program& program, int axes) {
  for (const int axis : program.payloads(Op::index)) {
    if (axes == 0) {
      refuse({}, "index() and random() need a shape: use an array in this formula, or make it an input with 'shape'");
    }
    if (axis != formula::flat_index && (axis < -axes || axis >= axes)) {
      refuse({}, "index({}) names no axis of a result with {}", axis, counted(axes, "axis", "axes"));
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
    refuse(node.where, "an array of {} has more than 2^56 elements", describe(node.domain));
  for (const NodeId dependency : node.dependencies()) node.loop = std::max(node.loop, graph_[dependency].loop);
  graph_.nodes.push_back(std::move(node));
  return id;
}

NodeId GraphBuilder::file_input(std::shared_ptr<Source> source, Selection selection,
                                const std::optional<HostArray>& missing) {
  const SourceInfo& info = source->info();
  if (info.is_corrected) graph_.corrected.push_back(step_.label);
  const std::optional<std::string> reversal = selection.turn_forwards();
  const Domain domain = Domain::fixed(selection.shape);
  NodeId id = add({.kind = Node::FileInput{std::move(source), std::move(selection)},
                   .dtype = info.packing.type_read(info.dtype),
                   .domain = domain});
  for (formula::Compiled& step : decoding_of(info, missing)) {
    for (formula::Instruction& instruction : step.program.code) {
      if (instruction.op == Op::load) instruction.payload = id;
    }
    id = add_program(step);
  }
  return reversal ? select(id, *reversal) : settled(id);
}

NodeId GraphBuilder::bound_input(DType dtype, const Coords& shape) {
  return add({.kind = Node::BoundInput{}, .dtype = dtype, .domain = Domain::fixed(shape)});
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
  const auto symbol = [&](const formula::Expression& part) { return symbol_of(graph_, resolve(part)); };
  return add_program(formula::compile(expression, symbol, dtype), shape);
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
    refuse({}, "the formula gives {}, which does not fit the shape {}", describe(node.domain), describe(*shape));
  check_indices(program, node.domain.axes());
  if (loads.size() + program.payloads(Op::index).size() > formula::most_operands)
    refuse({}, "a formula may use {} arrays at most; cut it into steps", formula::most_operands);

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
    if (part.word == "size" && part.operands.size() == 2)
      return length_of(formula(part.operands[0], resolve), formula(part.operands[1], resolve));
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

NodeId GraphBuilder::length_of(NodeId array, NodeId axis) {
  const Domain domain = graph_[array].domain;
  const HostArray* number = constant_value(axis);
  if (number == nullptr || is_real(number->dtype()) || number->exact() < -domain.axes() ||
      number->exact() >= domain.axes()) {
    refuse({}, "the second argument of size() must be an axis of the first, which has {}",
           counted(domain.axes(), "axis", "axes"));
  }
  const int which = (number->get<int>() + domain.axes()) % domain.axes();
  if (!domain.is_open(which)) return constant(HostArray::scalar(domain.shape[which]));
  return add({.kind = Node::Length{array, which},
              .dtype = SLABFLOW_INT64,
              .after = {static_cast<NodeId>(domain.length_source[which])}});
}

NodeId GraphBuilder::gathered(NodeId id, Node::Gather::Use use) {
  return add({.kind = Node::Gather{use},
              .dtype = graph_[id].dtype,
              .arrays = {{id, Access::same_place(graph_[id].domain.axes())}}});
}

NodeId GraphBuilder::replicated(NodeId id) {
  return graph_[id].is_replicated() ? id : gathered(id, Node::Gather::Use::values);
}

void GraphBuilder::hold_in(OptionValue& value, NodeId id) {
  value.shape = graph_[id].domain.shape;
  value.numbers.assign(value.shape.product(), 1);
  value.late = {{0, replicated(id)}};
}

NodeId GraphBuilder::settled(NodeId id) { return graph_[id].domain.axes() == 0 ? replicated(id) : id; }

void GraphBuilder::remark(Remark::Kind kind, const Location& where, const std::string& text) {
  graph_.remarks.push_back({kind, where.text(), text});
}

void GraphBuilder::name(const NamedNode& named, bool is_step) {
  graph_.names.push_back(named);
  if (is_step && graph_[named.node].domain.axes() == 0) graph_.scalars.push_back(named);
}

void GraphBuilder::add_output(Output::Request request) {
  Output output{{}, {}, std::move(request)};
  lay_out(graph_, {}, formats_, output);
  const OutputSpec& spec = output.spec;
  for (const std::string& warning : spec.warnings)
    remark(Remark::Kind::warning, spec.where, spec.path.string() + ": " + warning);
  const std::vector<SavedArray>& asked = output.request.spec.arrays;
  for (const SavedArray& array : spec.arrays) {
    // The format may have chosen other results of a saved step.
    const auto own = std::ranges::find(asked, array.name, &SavedArray::name);
    NodeId id = own != asked.end() ? output.request.arrays[own - asked.begin()]
                                   : std::ranges::find(graph_.names, array.name, &NamedNode::name)->node;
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
    refuse({}, "it is a scalar, which is asked for after the run and not bound");
  enter({array.name, graph_[array.node].where});
  graph_.delivered.push_back({array.name, graph_[array.node].is_streamed() ? array.node : select(array.node, "...")});
}

}  // namespace slabflow
