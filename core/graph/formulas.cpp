// Formulas as nodes: broadcasting, constants, and the reductions that formulas call.
#include "core/base/text.hpp"
#include "core/formula/kernel.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

using formula::Expression;
using formula::Op;
using formula::Symbol;

bool stretches(const Domain& domain, int axis) {
  return axis < 0 || (!domain.is_open(axis) && domain.bound[axis] == 1);
}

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

/// The keywords of a reduction in a formula, which have NumPy's names, as the options of a step.
Tree options_in(const Expression& call, const Location& where) {
  const std::vector<std::string> known{"axis", "keepdims", "skip_nan"};
  Tree options;
  options.kind = Tree::Kind::map;
  options.where = where;
  for (const auto& [name, words] : call.keywords) {
    if (std::ranges::count(known, name) == 0) throw UserError(unknown_name("keyword", name, known));
    Tree value = Tree::of_text(words.size() == 1 ? words[0] : "", where);
    if (words.size() != 1) {
      value.kind = Tree::Kind::list;
      for (const std::string& word : words) value.items.push_back(Tree::of_text(word, where));
    }
    value.key = name == "axis" ? "axes" : name;
    value.key_where = where;
    options.items.push_back(std::move(value));
  }
  return options;
}

}  // namespace

NodeId GraphBuilder::build_formula(const Tree& text, std::optional<DType> dtype, const Domain* shape) {
  return at_location(text.where,
                     [&] { return build_expression(formula::parse(text.as_text("a formula")), dtype, shape); });
}

NodeId GraphBuilder::build_expression(const Expression& expression, std::optional<DType> dtype, const Domain* shape) {
  const formula::Resolver resolve = [&](const Expression& part) {
    return symbol_of(part.kind == Expression::Kind::name ? node_named(part.word, {}) : build_call(part));
  };
  return add_program(formula::compile(expression, resolve, dtype), shape);
}

Symbol GraphBuilder::symbol_of(NodeId id) const {
  const Node& node = graph_[id];
  if (const auto value = constant_value(id)) return {Symbol::Kind::constant, id, {}, *value};
  if (node.domain.axes() == 0 && node.is_replicated()) return {Symbol::Kind::scalar, id, {node.dtype, {}}};
  return {Symbol::Kind::array, id, {node.dtype, node.real}};
}

NodeId GraphBuilder::build_call(const Expression& call) {
  const auto shared = [&](const Expression& expression, const auto& build) {
    const std::string key = expression.canonical();
    if (const auto found = scope_->shared.find(key); found != scope_->shared.end()) return found->second;
    const NodeId id = build();
    return scope_->shared[key] = id;
  };
  return shared(call, [&] {
    std::vector<NodeId> arguments;
    for (const Expression& operand : call.operands) {
      arguments.push_back(shared(operand, [&] { return build_expression(operand, {}, nullptr); }));
    }
    if (call.word == "size") return build_size(arguments[0], arguments[1]);
    const Location where = building_.empty() ? Location{} : building_.back()->where;
    return build_operation(call.word, arguments, options_in(call, where))[0].node;
  });
}

NodeId GraphBuilder::build_size(NodeId array, NodeId axis) {
  const Domain domain = graph_[array].domain;
  const std::optional<HostArray> number = constant_value(axis);
  if (!number || is_real(number->dtype()) || number->exact() < -domain.axes() || number->exact() >= domain.axes()) {
    refuse({}, "the second argument of size() must be an axis of the first, which has {}",
           counted(domain.axes(), "axis", "axes"));
  }
  const int which = (number->get<int>() + domain.axes()) % domain.axes();
  const NodeId id = constant(HostArray::scalar(domain.shape[which]));
  if (domain.is_open(which)) graph_.nodes[id].after = {static_cast<NodeId>(domain.length_source[which])};
  return id;
}

NodeId GraphBuilder::add_program(const formula::Compiled& compiled, const Domain* shape) {
  const formula::Program& program = compiled.program;
  const std::vector<NodeId> loads = program.payloads(Op::load);
  const Domain domain = common_domain(loads, true, shape != nullptr ? *shape : Domain{});
  if (shape != nullptr && domain.bound != shape->bound) {
    refuse({}, "the formula gives {}, which does not fit the shape {}", describe(domain), describe(*shape));
  }
  check_indices(program, domain.axes());
  if (loads.size() + program.payloads(Op::index).size() > formula::most_operands) {
    refuse({}, "a formula may use {} arrays at most; cut it into steps", formula::most_operands);
  }
  const DType real = is_real(program.dtype) ? program.dtype : compiled.type.real.value_or(real_type_of(program.dtype));
  if (program.code.size() == 1 && loads.size() == 1) {
    const Node& only = graph_[loads[0]];
    if (only.dtype == program.dtype && only.real == real && only.domain.same_as(domain)) return loads[0];
  }
  Node node =
      new_node(domain.axes() == 0 && loads.empty() ? NodeKind::scalar : NodeKind::formula, program.dtype, domain);
  node.real = real;
  node.program = program;
  node.after = program.payloads(Op::scalar);
  for (const NodeId load : loads) node.arrays.push_back(broadcast_edge(load, domain));
  if (node.kind == NodeKind::scalar && node.after.empty()) return constant(formula::evaluate(program));
  return add(std::move(node));
}

NodeId GraphBuilder::constant(const HostArray& value) {
  Node node = new_node(NodeKind::scalar, value.dtype(), {});
  const Index bits = value.converted(formula::compute_type_of(value.dtype())).words()[0];
  node.program.result = node.program.emit({Op::constant, value.dtype(), {}, bits});
  node.program.dtype = value.dtype();
  return add(std::move(node));
}

std::optional<HostArray> GraphBuilder::constant_value(NodeId id) const {
  if (graph_[id].kind != NodeKind::scalar || !graph_[id].after.empty()) return std::nullopt;
  return formula::evaluate(graph_[id].program);
}

NodeId GraphBuilder::converted(NodeId id, DType dtype) {
  return graph_[id].dtype == dtype ? id : applied("x", id, dtype);
}

NodeId GraphBuilder::applied(const std::string& formula, NodeId x, DType dtype) {
  return add_program(formula::compile(
      formula::parse(formula), [&](const Expression&) { return symbol_of(x); }, dtype));
}

Domain GraphBuilder::common_domain(const std::vector<NodeId>& arrays, bool may_broadcast, Domain domain) const {
  const auto is_known = [&](const Domain& of, int axis) {
    const auto length_source = static_cast<NodeId>(of.length_source[axis]);
    return length_source == no_node || found_.table_rows.contains(length_source) ||
           found_.true_positions.contains(length_source);
  };
  if (!may_broadcast) domain = graph_[arrays[0]].domain;
  for (const NodeId id : arrays) {
    const Domain& other = graph_[id].domain;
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
        fits = domain.shape[mine] == other.shape[theirs] || !is_known(domain, mine) || !is_known(other, theirs);
        const bool take_theirs = domain.is_open(mine) && !other.is_open(theirs);
        both.push_back(take_theirs ? other : domain, take_theirs ? theirs : mine);
      }
    }
    if (!fits) {
      refuse({}, "'{}' has the shape {}, which {} {}{}", graph_[id].label, describe(other),
             may_broadcast ? "does not broadcast with" : "differs from", describe(domain),
             may_broadcast && other.axes() != domain.axes()
                 ? "; last axes are matched, so a reduction over later ones needs keepdims: true"
                 : "");
    }
    domain = both;
  }
  return domain;
}

Edge GraphBuilder::broadcast_edge(NodeId id, const Domain& to) const {
  const Domain& from = graph_[id].domain;
  Edge edge{id, {{}, from.axes() == to.axes()}};
  for (int axis = 0; axis < from.axes(); ++axis) {
    const int followed = axis + to.axes() - from.axes();
    const bool repeats = stretches(from, axis) && !stretches(to, followed);
    edge.access.axes.push_back(repeats ? AxisAccess{-1, 1, 0, 1} : AxisAccess{followed});
    edge.access.local = edge.access.local && !repeats;
  }
  return edge;
}

}  // namespace slabflow
