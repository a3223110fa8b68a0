// Resolves the names of a job, building each step when it is first used.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"
#include "core/job/keys.hpp"

namespace slabflow {
namespace {

constexpr size_t deepest_forward_reference = 256;

}  // namespace

Graph build_graph(const Job& job, const GraphContext& context, const FoundLengths& found) {
  return GraphBuilder(job, context, found).build();
}

Graph GraphBuilder::build() {
  declare(top_, job_.params, Binding::Kind::param);
  declare(top_, job_.inputs, Binding::Kind::input);
  declare(top_, job_.steps, Binding::Kind::step);
  for (const Tree* section : {&job_.inputs, &job_.steps}) {
    for (const Tree& entry : section->items) {
      for (const NamedNode& result : results_of(entry.key, entry.key_where)) {
        const NamedNode named{result.name.empty() ? entry.key : entry.key + "." + result.name, result.node};
        graph_.names.push_back(named);
        if (section == &job_.steps && graph_[result.node].domain.axes() == 0) graph_.scalars.push_back(named);
      }
    }
  }
  for (const Tree& entry : job_.outputs.items) build_output(entry);
  for (const std::string& name : job_.delivered) build_delivery(name);
  if (graph_.outputs.empty() && graph_.scalars.empty() && graph_.delivered.empty()) {
    refuse({job_.file}, "the job would do nothing: it has no outputs, and no step gives a scalar");
  }
  return std::move(graph_);
}

void GraphBuilder::declare(Scope& scope, const Tree& entries, Binding::Kind kind) {
  for (const Tree& entry : entries.items) {
    check_name(entry);
    for (const Scope* visible = &scope; visible != nullptr; visible = visible->outer) {
      if (const auto found = visible->bindings.find(entry.key); found != visible->bindings.end()) {
        refuse(entry.key_where, "the name '{}' is already used on line {}", entry.key,
               found->second.entry->key_where.line);
      }
    }
    scope.bindings[entry.key] = {kind, &entry};
  }
}

const GraphBuilder::Results& GraphBuilder::results_of(const std::string& name, const Location& where) {
  Scope* owner = scope_;
  while (owner != nullptr && !owner->bindings.contains(name)) owner = owner->outer;
  if (owner == nullptr) {
    std::vector<std::string> names;
    for (const Scope* visible = scope_; visible != nullptr; visible = visible->outer) {
      for (const auto& entry : visible->bindings) names.push_back(entry.first);
    }
    throw UserError(where, unknown_name("name", name, names));
  }
  Binding& binding = owner->bindings[name];
  if (binding.results) return *binding.results;
  if (binding.kind == Binding::Kind::param && binding.entry->is_list())
    refuse(where, "the param '{}' is a list, but is used as a number; make a param of each of its values", name);

  if (auto link = std::ranges::find(building_, binding.entry); link != building_.end()) {
    std::string cycle;
    for (; link != building_.end(); ++link) cycle += (*link)->key + " -> ";
    refuse(where, "the steps form a cycle: {}{}", cycle, name);
  }
  if (building_.size() == deepest_forward_reference) {
    refuse(where, "more than {} steps each use a later one; put them in order", deepest_forward_reference);
  }
  building_.push_back(binding.entry);
  Scope* const user = std::exchange(scope_, owner);
  const Results& results =
      binding.results.emplace(at_location(binding.entry->where, [&] { return build_binding(binding); }));
  scope_ = user;
  building_.pop_back();
  return results;
}

GraphBuilder::Results GraphBuilder::build_binding(const Binding& binding) {
  const Tree& entry = *binding.entry;
  if (binding.kind == Binding::Kind::input) return {{"", build_input(entry)}};
  if (binding.kind == Binding::Kind::step) return build_step(entry);
  if (const auto number = parse_number(entry.text)) return {{"", constant(*number)}};
  try {
    if (const NodeId id = build_formula(entry); constant_value(id)) return {{"", id}};
  } catch (const UserError&) {
    // Text that is no formula gets the same plain message as a formula over arrays.
  }
  refuse(entry.where, "the param '{}' is used as a number, but is '{}'{}", entry.key, entry.text,
         entry.text.find(',') == std::string::npos ? "" : "; a list stands in brackets");
}

bool GraphBuilder::is_param(const std::string& name) const { return job_.params.find(name) != nullptr; }

NodeId GraphBuilder::node_named(const std::string& name, const Location& where) {
  const size_t dot = name.find('.');
  const std::string step = name.substr(0, dot);
  const std::string wanted = dot == std::string::npos ? "" : name.substr(dot + 1);
  const Results& results = results_of(step, where);
  std::vector<std::string> names;
  for (const NamedNode& result : results) {
    if (result.name != wanted || name.ends_with('.')) {
      names.push_back(step + "." + result.name);
    } else if (graph_[result.node].kind == NodeKind::column && graph_[result.node].loop != no_loop) {
      refuse(where, "the length of '{}' could change from round to round, which iterate does not allow", name);
    } else {
      return result.node;
    }
  }
  if (results[0].name.empty()) refuse(where, "'{}' has a single result, so there is no '{}'", step, name);
  if (wanted.empty()) refuse(where, "'{}' has several results; name one of {}", step, fmt::join(names, ", "));
  throw UserError(where, unknown_name("result", name, names));
}

NodeId GraphBuilder::node_named(const Tree& name) {
  const std::string text(trimmed(name.as_text("a name")));
  if (!std::ranges::all_of(split(text, '.'), is_identifier)) {
    refuse(name.where, "expected a name, but found '{}'; a formula needs a step of its own", text);
  }
  return node_named(text, name.where);
}

NodeId GraphBuilder::build_operand(const Tree& text) {
  const bool is_name = std::ranges::all_of(split(trimmed(text.as_text("a name or a formula")), '.'), is_identifier);
  return is_name ? node_named(text) : build_formula(text);
}

GraphBuilder::Results GraphBuilder::build_step(const Tree& step) {
  if (step.is_text()) return {{"", build_formula(step)}};
  if (!step.is_map()) refuse(step.key_where, "the step '{}' must be a formula, or a map with 'op'", step.key);
  const Tree* op = step.find("op");
  if (op == nullptr) {
    if (step.find("formula") == nullptr) refuse(step.where, "the step '{}' needs 'op' or 'formula'", step.key);
    step.allow_only(keys::formula_step, "key");
    return {{"", build_formula(*step.find("formula"), read_dtype(step))}};
  }
  const std::string& name = op->as_text("the name of an operation");
  if (name == "iterate") return build_iterate(step);
  if (name == "select" || name == "take") {
    const NodeId id = name == "select" ? build_select(step) : build_take(step);
    return {{"", converted(id, read_dtype(step).value_or(graph_[id].dtype))}};
  }
  const slabflow_operation* operation = context_.registry.find(name);
  if (operation == nullptr) {
    std::vector<std::string> names = context_.registry.names();
    const auto outside =
        std::ranges::find_if(names, [&](const std::string& full) { return full.ends_with("." + name); });
    if (outside != names.end()) refuse(op->where, "unknown operation '{}'; did you mean '{}'?", name, *outside);
    names.insert(names.end(), structural_operations.begin(), structural_operations.end());
    throw UserError(op->where, unknown_name("operation", name, names, "slabflow ops lists them"));
  }
  keys::List allowed{"op", "input", "dtype"};
  for (const slabflow_option* option : options_of(*operation)) allowed.emplace_back(option->name);
  step.allow_only(allowed, name + " option");
  std::vector<NodeId> inputs;
  for (const Tree* input : step.require("input", name).as_list()) inputs.push_back(build_operand(*input));
  return build_operation(name, std::move(inputs), step);
}

Node GraphBuilder::new_node(NodeKind kind, DType dtype, const Domain& domain) const {
  Node node;
  node.kind = kind;
  node.dtype = dtype;
  node.real = real_type_of(dtype);
  node.domain = domain;
  if (!building_.empty()) {
    node.label = scope_->prefix + building_.back()->key;
    node.where = building_.back()->where;
  }
  return node;
}

NodeId GraphBuilder::add(Node node) {
  if (!is_addressable(node.domain.bound))
    refuse(node.where, "an array of {} has more than 2^56 elements", describe(node.domain));
  for (const NodeId dependency : node.dependencies()) node.loop = std::max(node.loop, graph_[dependency].loop);
  graph_.nodes.push_back(std::move(node));
  return next_id() - 1;
}

void GraphBuilder::remark(Remark::Kind kind, const Location& where, const std::string& text) {
  const std::string prefix = where.prefix();
  graph_.remarks.push_back({kind, prefix.substr(0, prefix.rfind(':')), text});
}

NodeId GraphBuilder::gathered(NodeId id) {
  Node node = new_node(NodeKind::gather, graph_[id].dtype, graph_[id].domain);
  node.arrays = {{id, Access::same_place(node.domain.axes())}};
  return add(std::move(node));
}

NodeId GraphBuilder::settled(NodeId id) {
  return graph_[id].domain.axes() == 0 && !graph_[id].is_replicated() ? gathered(id) : id;
}

}  // namespace slabflow
