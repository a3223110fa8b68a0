// Steps: formulas with the reductions that they call, operations, and iterate.
#include "core/base/text.hpp"
#include "core/job/keys.hpp"
#include "core/load/loader.hpp"

namespace slabflow {
namespace {

using formula::Expression;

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

bool is_calibrated(const Axis& axis) {
  return axis.has_coordinates() && axis.as_even().value_or(EvenSpacing{0}).spacing != 1;
}

[[noreturn]] void refuse_operation(const Tree& op, std::vector<std::string> names) {
  const auto outside =
      std::ranges::find_if(names, [&](const std::string& full) { return full.ends_with("." + op.text); });
  if (outside != names.end()) refuse(op.where, "unknown operation '{}'; did you mean '{}'?", op.text, *outside);
  names.insert(names.end(), {"calendar", "iterate"});
  throw UserError(op.where, unknown_name("operation", op.text, names, "slabflow ops lists them"));
}

}  // namespace

Results JobLoader::build_step(const Tree& step) {
  if (step.is_text()) return {{"", build_formula(step)}};
  if (!step.is_map())
    refuse(step.key_where,
           "the step '{}' must be a formula such as a + b, or a map with 'op' such as {{op: mean, input: a}}",
           step.key);
  const Tree* op = step.find("op");
  if (op == nullptr) {
    if (step.find("formula") == nullptr) refuse(step.where, "the step '{}' needs 'op' or 'formula'", step.key);
    step.allow_only(keys::formula_step, "key");
    return {{"", build_formula(*step.find("formula"), read_dtype(step))}};
  }
  const std::string& name = op->as_text("the name of an operation");
  if (name == "iterate") return build_iterate(step);
  if (name == "calendar") {
    step.allow_only({"op", "input"}, "calendar option");
    return graph_.calendar(build_operand(step.require("input", name)));
  }
  const slabflow_operation* operation = context_.registry.find(name);
  if (operation == nullptr || context_.registry.is_private(name)) refuse_operation(*op, context_.registry.names());
  keys::List allowed{"op", "input", "dtype"};
  for (const slabflow_option* option : options_of(*operation)) allowed.emplace_back(option->name);
  step.allow_only(allowed, name + " option");
  const Tree& given = step.require("input", name);
  std::vector<NodeId> inputs;
  for (const Tree* input : given.as_list()) inputs.push_back(build_operand(*input));
  at_location(given.where, [&] { check_input_count(name, *operation, std::ssize(inputs)); });
  return build_operation(name, inputs, step);
}

Results JobLoader::build_operation(const std::string& name, const std::vector<NodeId>& inputs, const Tree& step) {
  const slabflow_operation* operation = context_.registry.find(name);
  if (operation == nullptr) refuse(step.where, "no loaded plugin offers the operation '{}'", name);
  const int axes = graph_[inputs[0]].domain.axes();
  const Annotation array = graph_[inputs[0]].annotation;
  Settings settings;
  for (const slabflow_option* option : options_of(*operation)) {
    const bool required = (option->flags & SLABFLOW_OPTION_REQUIRED) != 0;
    if (const Tree* tree = required ? &step.require(option->name, name) : step.find(option->name))
      settings[option->name] = read_option(*option, *tree, array);
    if ((option->flags & SLABFLOW_OPTION_SPACING) != 0 && !settings.contains(option->name) &&
        std::ranges::any_of(array.axes, is_calibrated))
      graph_.remark(Remark::Kind::notice, step.where,
                    fmt::format("{} measures in elements, although '{}' has coordinates; give '{}' to use other units",
                                name, graph_[inputs[0]].label, option->name));
  }
  // A mask stands for the list of its true positions, whose length only the graph can leave open.
  if (name == "take" && settings.contains("where") && !settings.contains("indices") && axes > 0) {
    OptionValue& list = settings["indices"] = std::move(settings.extract("where").mapped());
    const auto axis = static_cast<int>(settings.contains("axis") ? settings["axis"].numbers[0] : 0);
    list.input = at_location(list.where, [&] { return graph_.true_positions(list.input, inputs[0], axis); });
  }
  return graph_.operation(name, inputs, settings, read_dtype(step));
}

NodeId JobLoader::build_operand(const Tree& text) {
  const bool is_name = std::ranges::all_of(split(trimmed(text.as_text("a name or a formula")), '.'), is_identifier);
  return is_name ? node_named(text) : build_formula(text);
}

NodeId JobLoader::build_formula(const Tree& text, std::optional<DType> dtype, const Domain* shape,
                                const Annotation* own) {
  return at_location(text.where, [&] {
    return build_expression(with_axes_numbered(formula::parse(text.as_text("a formula")), text.where, own), text.where,
                            dtype, shape);
  });
}

NodeId JobLoader::build_expression(const Expression& expression, const Location& where, std::optional<DType> dtype,
                                   const Domain* shape) {
  const auto resolve = [&](const Expression& part) {
    return part.kind == Expression::Kind::name ? node_named(part.word, {}) : build_call(part, where);
  };
  return graph_.formula(expression, resolve, dtype, shape);
}

NodeId JobLoader::build_call(const Expression& call, const Location& where) {
  const auto shared = [&](const Expression& expression, const auto& build) {
    const std::string key = expression.canonical();
    if (const auto found = scope_->shared.find(key); found != scope_->shared.end()) return found->second;
    const NodeId id = build();
    return scope_->shared[key] = id;
  };
  return shared(call, [&] {
    const Expression& operand = call.operands[0];
    const NodeId array =
        shared(operand, [&] { return build_expression(with_axes_numbered(operand, where, nullptr), where); });
    if (call.operands.size() == 2) return build_axis_call(call, array, where);
    return build_operation(call.word, {array}, options_in(call, where))[0].node;
  });
}

Results JobLoader::build_iterate(const Tree& step) {
  step.allow_only({"op", "state", "steps", "next", "times", "until", "every", "record"}, "iterate option");
  const Tree& states = step.require("state", "iterate");
  if (states.as_map("states").empty())
    refuse(states.where,
           "iterate needs at least one state: an array or number with its first value, as in state: {{u: start}}");
  Results firsts;
  std::vector<std::string> names;
  for (const Tree& state : states.items) {
    if (state.key == "iterations" || state.key == "converged")
      refuse(state.key_where, "iterate uses the name '{}' for a result of its own; give the state another name",
             state.key);
    firsts.push_back({names.emplace_back(state.key), build_formula(state)});
  }
  const Index times = read_integer(step.require("times", "iterate"), "times", 0);
  const Tree* every = step.find("every");
  const Tree* until = step.find("until");
  if (every != nullptr && until == nullptr)
    refuse(every->key_where, "'every' says how often 'until' is tested, but there is no 'until'");
  Results current;
  const int loop = graph_.begin_loop(firsts, times, every != nullptr ? read_integer(*every, "every", 1) : 1, current);

  Scope inner{scope_, scope_->prefix + step.key + "."};
  declare(inner, states, Binding::Kind::state);
  for (const NamedNode& state : current) inner.bindings[state.name].results = {{"", state.node}};
  scope_ = &inner;
  if (const Tree* steps = step.find("steps")) {
    steps->as_map("steps");
    declare(inner, *steps, Binding::Kind::step);
    for (const Tree& entry : steps->items) results_of(entry.key, entry.key_where);
  }
  const Tree& next = step.require("next", "iterate");
  next.as_map("the next value of each state");
  next.allow_only(names, "state");
  for (size_t i = 0; i < names.size(); ++i) {
    const Tree& entry = next.require(names[i], "'next'");
    at_location(entry.where, [&] { graph_.set_next(loop, i, {names[i], build_formula(entry)}); });
  }
  if (until != nullptr) at_location(until->where, [&] { graph_.set_until(loop, build_formula(*until)); });
  std::vector<GraphBuilder::Recording> records;
  if (const Tree* entries = step.find("record")) {
    for (const Tree& entry : entries->as_map("records")) records.push_back(build_record(entry, names));
  }
  scope_ = inner.outer;
  return graph_.end_loop(loop, firsts, records);
}

GraphBuilder::Recording JobLoader::build_record(const Tree& entry, const std::vector<std::string>& states) {
  check_name(entry);
  if (entry.key == "iterations" || entry.key == "converged" || std::ranges::count(states, entry.key) > 0)
    refuse(entry.key_where, "this loop already has a result called '{}'; give the record another name", entry.key);
  if (entry.is_map()) entry.allow_only({"value", "every"}, "record key");
  const Tree* every = entry.is_map() ? entry.find("every") : nullptr;
  const GraphBuilder::Step loop = graph_.enter({scope_->prefix + entry.key, entry.where});
  const NodeId value = build_formula(entry.is_map() ? entry.require("value", "a record") : entry);
  graph_.enter(loop);
  return {{entry.key, value}, every != nullptr ? read_integer(*every, "every", 1) : 1};
}

}  // namespace slabflow
