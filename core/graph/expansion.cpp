// Builds the steps that an operation expands into.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

constexpr int deepest_expansion = 32;

NodeId array_at(const Invocation& invocation, const std::vector<NodeId>& arrays, Index number) {
  if (number < 0 || number >= std::ssize(arrays))
    invocation.refuse_plugin("a step uses an array that no earlier one makes");
  return arrays[number];
}

/// Gives a value the form that an operation sees, as the reader of job files does.
void fit_to(const slabflow_option& option, int axes, OptionValue& value) {
  for (double& number : value.numbers) {
    if (value.late.empty()) check_limits(option, number, value.where);
    const Index choices = option.kind == SLABFLOW_OPTION_CHOICE ? std::ssize(split(option.choices, ' ')) : axes;
    if (option.kind == SLABFLOW_OPTION_AXIS && number < 0) number += axes;
    if ((option.kind == SLABFLOW_OPTION_AXIS || option.kind == SLABFLOW_OPTION_CHOICE) &&
        !(number >= 0 && number < static_cast<double>(choices)))
      refuse(value.where, "{} is not a valid value for '{}'", number, option.name);
  }
  if ((option.flags & SLABFLOW_OPTION_PER_AXIS) == 0 || !value.items.empty()) return;
  if (option.kind == SLABFLOW_OPTION_ARRAY && std::ssize(value.numbers) == Index{2} * axes) {
    for (int axis = 0; axis < axes; ++axis) {
      value.items.push_back(value.picked(std::array<double, 2>{1.0 * axis, 1.0 * (axes + axis)}));
      value.items.back().shape = {2};
    }
    value.shape = {axes};
    value.numbers.clear();
    return value.late.clear();
  }
  if (value.numbers.size() == 1) value = value.picked(std::vector(axes, 0.0));
  const Index count = std::ssize(value.numbers);
  if (count != axes && (count != Index{2} * axes || (option.flags & SLABFLOW_OPTION_PER_END) == 0))
    refuse(value.where, "'{}' needs one value, or one for each axis", option.name);
  if (count != 1) value.shape = {count};
  if (option.kind != SLABFLOW_OPTION_ARRAY) return;
  for (int axis = 0; axis < axes; ++axis) value.items.push_back(value.picked(std::array{static_cast<double>(axis)}));
  value.numbers.clear();
  value.late.clear();
}

}  // namespace

OptionValue GraphBuilder::default_of(const slabflow_option& option, int axes) {
  OptionValue value{.where = step_.where};
  if (option.default_text == nullptr || option.kind == SLABFLOW_OPTION_INPUT) return value;
  const std::string text = option.kind == SLABFLOW_OPTION_FLAG ? lower_case(option.default_text) : option.default_text;
  if (option.kind == SLABFLOW_OPTION_TEXT) {
    value.text = text;
  } else if (option.kind == SLABFLOW_OPTION_CHOICE) {
    value.numbers = {static_cast<double>(position_among(split(option.choices, ' '), text, option.name))};
  } else if (option.kind == SLABFLOW_OPTION_AXIS && text == "all") {
    for (int axis = 0; axis < axes; ++axis) value.numbers.push_back(axis);
    value.shape = {axes};
  } else {
    const auto no_names = [&](const formula::Expression& name) -> NodeId {
      refuse({}, "the default of '{}' uses the name '{}', but a plugin's default may use only numbers", option.name,
             name.word);
    };
    const std::optional<HostArray> number = parse_number(text);
    value.set_number(0, number ? *number : *constant_value(formula(formula::parse(text), no_names)));
  }
  fit_to(option, axes, value);
  return value;
}

Results GraphBuilder::expand(const Invocation& invocation) {
  if (expansion_depth_ == deepest_expansion) invocation.refuse_plugin("its steps go on expanding");
  ++expansion_depth_;
  const std::shared_ptr<void> leave(nullptr, [this](void*) { --expansion_depth_; });
  std::vector<NodeId> arrays = invocation.input_nodes;
  const size_t loops_before = graph_.loops.size();
  for (const ExpandedStep& step : invocation.prepared.steps)
    arrays.push_back(add_expanded_step(invocation, step, arrays));
  if (std::ranges::count(std::span(graph_.loops).subspan(loops_before), no_node, &Loop::node) > 0)
    invocation.refuse_plugin("a loop of its steps has no end");
  Results results;
  for (const auto& [name, number] : invocation.prepared.given)
    results.push_back({name, array_at(invocation, arrays, number)});
  return results;
}

NodeId GraphBuilder::add_expanded_step(const Invocation& invocation, const ExpandedStep& step,
                                       const std::vector<NodeId>& arrays) {
  std::vector<NodeId> inputs;
  for (const int number : step.inputs) inputs.push_back(array_at(invocation, arrays, number));
  if (step.kind == SLABFLOW_STEP_VALUES && step.options.size() == 1)
    return array_of_values(invocation, value_of(invocation, step.options[0], arrays));
  if (step.kind == SLABFLOW_STEP_BEGIN_LOOP && inputs.size() == 1 && step.times >= SLABFLOW_UNTIL_SETTLED)
    return begin_expanded_loop(inputs[0], step.times);
  if (step.kind == SLABFLOW_STEP_END_LOOP && inputs.size() == 2)
    return end_expanded_loop(invocation, inputs[0], inputs[1]);
  if (step.kind != SLABFLOW_STEP_COMPUTE || std::ranges::any_of(step.shape, [](Index length) { return length < 0; }))
    invocation.refuse_plugin(
        "a step has an unknown kind, a negative length, or the wrong inputs or settings for its kind");
  if (!step.operation.empty()) return add_expanded_operation(invocation, step, inputs, arrays);
  const Domain shape = Domain::fixed(step.shape);
  return formula(step.formula, inputs, step.dtype, step.shape.empty() ? nullptr : &shape);
}

NodeId GraphBuilder::begin_expanded_loop(NodeId first, Index times) {
  constexpr Index no_limit = Index{1} << 40;
  Results current;
  const int loop = begin_loop({{"state", first}}, times == SLABFLOW_UNTIL_SETTLED ? no_limit : times, 1, current);
  graph_.loops[loop].is_unlimited = times == SLABFLOW_UNTIL_SETTLED;
  return current[0].node;
}

NodeId GraphBuilder::end_expanded_loop(const Invocation& invocation, NodeId state, NodeId next) {
  const int loop = graph_[state].loop;
  if (loop == no_loop || graph_.loops[loop].states[0].current != state || graph_.loops[loop].node != no_node)
    invocation.refuse_plugin("a step ends a loop that has not begun");
  set_next(loop, 0, {"state", next});
  if (graph_.loops[loop].is_unlimited)
    set_until(loop, formula("a == 0", {operation("sum", {formula("a != b", {next, state})}, {})[0].node}));
  return end_loop(loop, {{"state", graph_.loops[loop].states[0].first}}, {})[0].node;
}

OptionValue GraphBuilder::value_of(const Invocation& invocation, const ExpandedStep::Option& setting,
                                   const std::vector<NodeId>& arrays) {
  const auto& [name, from, given, names_array] = setting;
  if (from.empty()) {
    OptionValue value = given;
    value.where = invocation.where;
    if (names_array) hold_in(value, array_at(invocation, arrays, convert<Index>(given.numbers.at(0))));
    return value;
  }
  if (std::ranges::count(invocation.options, from, &slabflow_option::name) == 0)
    invocation.refuse_plugin(fmt::format("a step names the unknown option '{}'", from));
  if (given.numbers.empty()) return invocation.value(from);
  OptionValue value = invocation.value(from).picked(given.numbers);
  value.shape = given.shape;
  return value;
}

NodeId GraphBuilder::array_of_values(const Invocation& invocation, const OptionValue& value) {
  if (value.numbers.empty() || value.shape.product() != std::ssize(value.numbers))
    invocation.refuse_plugin("a step makes an array of an option that has no numbers");
  if (value.late.size() == 1 && graph_[value.late[0].second].domain.shape == value.shape) {
    // The array that was gathered for the option can as well be read where it lies.
    const Node& late = graph_[value.late[0].second];
    return late.kind.is<Node::Gather>() && !value.shape.empty() ? late.arrays[0].node : value.late[0].second;
  }
  NodeId array = constant(HostArray::of(value.numbers, value.shape));
  for (const auto& [position, scalar] : value.late)
    array = formula(fmt::format("where(index() == {}, b, a)", position), {array, scalar});
  return array;
}

NodeId GraphBuilder::add_expanded_operation(const Invocation& invocation, const ExpandedStep& step,
                                            const std::vector<NodeId>& inputs, const std::vector<NodeId>& arrays) {
  const slabflow_operation* target = registry_.find(step.operation);
  if (target == nullptr)
    refuse({}, "{} needs the operation '{}', which no loaded plugin offers", invocation.name, step.operation);
  check_input_count(step.operation, *target, std::ssize(inputs));
  const std::vector<const slabflow_option*> options = options_of(*target);
  Settings settings;
  for (const ExpandedStep::Option& setting : step.options) {
    const auto found = std::ranges::find(options, setting.name, &slabflow_option::name);
    if (found == options.end())
      invocation.refuse_plugin(fmt::format("a step names the unknown option '{}'", setting.name));
    const slabflow_option& option = **found;
    OptionValue value = value_of(invocation, setting, arrays);
    if (setting.from.empty() && option.kind == SLABFLOW_OPTION_INPUT)
      value.input = array_at(invocation, arrays, convert<Index>(value.numbers.at(0)));
    if (option.kind == SLABFLOW_OPTION_CHOICE && value.numbers.empty() && !value.text.empty()) {
      for (const std::string& word : split(value.text, ' '))
        value.numbers.push_back(static_cast<double>(position_among(split(option.choices, ' '), word, option.name)));
    }
    if (!value.numbers.empty()) fit_to(option, graph_[inputs[0]].domain.axes(), value);
    settings[setting.name] = std::move(value);
  }
  const Results results = invoke(step.operation, inputs, settings, step.dtype,
                                 invocation.in_float64 || formula::asks_for_float64(step.dtype));
  const auto wanted = std::ranges::find(results, step.result, &NamedNode::name);
  if (wanted == results.end())
    invocation.refuse_plugin(fmt::format("{} has no result '{}'", step.operation, step.result));
  return wanted->node;
}

}  // namespace slabflow
