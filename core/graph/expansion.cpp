// Builds the steps that an operation expands into.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

constexpr int deepest_expansion = 32;

[[noreturn]] void refuse_plugin(const Invocation& invocation, const std::string& fault) {
  refuse(invocation.where, "the plugin of {} is faulty: {}", invocation.name, fault);
}

NodeId array_at(const Invocation& invocation, const std::vector<NodeId>& arrays, Index number) {
  if (number < 0 || number >= std::ssize(arrays))
    refuse_plugin(invocation, "a step uses an array that no earlier one makes");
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
      refuse(value.where, "{} is no value for '{}'", number, option.name);
  }
  if ((option.flags & SLABFLOW_OPTION_PER_AXIS) == 0 || !value.items.empty()) return;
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
      refuse({}, "the default of '{}' uses '{}'", option.name, name.word);
    };
    const std::optional<HostArray> number = parse_number(text);
    value.set_number(0, number ? *number : *constant_value(formula(formula::parse(text), no_names)));
  }
  fit_to(option, axes, value);
  return value;
}

Results GraphBuilder::expand(const Invocation& invocation) {
  if (expansion_depth_ == deepest_expansion) refuse_plugin(invocation, "its steps go on expanding");
  ++expansion_depth_;
  const std::shared_ptr<void> leave(nullptr, [this](void*) { --expansion_depth_; });
  std::vector<NodeId> arrays = invocation.input_nodes;
  uint64_t repeated = invocation.prepared.unstable.repeated_steps;
  for (const ExpandedStep& step : invocation.prepared.steps) {
    arrays.push_back((repeated & 1) != 0 ? add_repeated_step(invocation, step, arrays)
                                         : add_expanded_step(invocation, step, arrays));
    repeated >>= 1;
  }
  Results results;
  for (const auto& [name, number] : invocation.prepared.given)
    results.push_back({name, array_at(invocation, arrays, number)});
  return results;
}

NodeId GraphBuilder::add_repeated_step(const Invocation& invocation, const ExpandedStep& step,
                                       std::vector<NodeId> arrays) {
  constexpr Index no_limit = Index{1} << 40;
  const Results first{{"state", array_at(invocation, arrays, step.inputs.at(0))}};
  Results current;
  const int loop = begin_loop(first, no_limit, 1, current);
  graph_.loops[loop].is_unlimited = true;
  arrays[step.inputs[0]] = current[0].node;
  const NodeId next = add_expanded_step(invocation, step, arrays);
  set_next(loop, 0, {"state", next});
  const auto apply = [&](const char* text, NodeId a, NodeId b) {
    return formula(formula::parse(text), [&](const formula::Expression& name) { return name.word == "a" ? a : b; });
  };
  const NodeId changes = operation("sum", {apply("a != b", next, current[0].node)}, {})[0].node;
  set_until(loop, apply("a == 0", changes, no_node));
  return end_loop(loop, first, {})[0].node;
}

NodeId GraphBuilder::add_expanded_step(const Invocation& invocation, const ExpandedStep& step,
                                       const std::vector<NodeId>& arrays) {
  std::vector<NodeId> inputs;
  for (const int number : step.inputs) inputs.push_back(array_at(invocation, arrays, number));
  if (step.operation.empty()) {
    const Resolver resolve = [&](const formula::Expression& part) {
      if (part.word == "size" && part.operands.size() == 2)
        return length_of(formula(part.operands[0], resolve), formula(part.operands[1], resolve));
      return array_at(invocation, inputs, part.word.size() == 1 ? part.word[0] - 'a' : -1);
    };
    return formula(formula::parse(step.formula), resolve, step.dtype);
  }

  const slabflow_operation* target = registry_.find(step.operation);
  if (target == nullptr)
    refuse({}, "{} needs the operation '{}', which no loaded plugin offers", invocation.name, step.operation);
  check_input_count(step.operation, *target, std::ssize(inputs));
  const std::vector<const slabflow_option*> options = options_of(*target);
  Settings settings;
  for (const auto& [name, from, given] : step.options) {
    const auto option = std::ranges::find(options, name, &slabflow_option::name);
    if (option == options.end() ||
        (!from.empty() && std::ranges::count(invocation.options, from, &slabflow_option::name) == 0))
      refuse_plugin(invocation,
                    fmt::format("a step names the unknown option '{}'", option == options.end() ? name : from));
    OptionValue value = from.empty() ? given : invocation.value(from);
    if (from.empty()) value.where = invocation.where;
    if (!from.empty() && !given.numbers.empty()) {
      value = value.picked(given.numbers);
      value.shape = given.shape;
    }
    if (from.empty() && (*option)->kind == SLABFLOW_OPTION_INPUT)
      value.input = array_at(invocation, arrays, convert<Index>(value.numbers.at(0)));
    if (!value.numbers.empty()) fit_to(**option, graph_[inputs[0]].domain.axes(), value);
    settings[name] = std::move(value);
  }
  const Results results =
      invoke(step.operation, inputs, settings, step.dtype, invocation.in_float64 || step.dtype == SLABFLOW_FLOAT64);
  const auto wanted = std::ranges::find(results, step.result, &NamedNode::name);
  if (wanted == results.end())
    refuse_plugin(invocation, fmt::format("{} has no result '{}'", step.operation, step.result));
  return wanted->node;
}

}  // namespace slabflow
