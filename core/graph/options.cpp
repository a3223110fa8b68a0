// Reads the options of a step by its operation's schema.
#include "core/base/text.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

constexpr Index most_option_elements = 1 << 24;

bool has(const slabflow_option& option, uint32_t flag) { return (option.flags & flag) != 0; }

}  // namespace

OptionValue GraphBuilder::read_option(const slabflow_option& option, const Tree* tree, int axes) {
  OptionValue value;
  value.given = tree != nullptr;
  value.where = tree != nullptr ? tree->where : new_node(NodeKind::scalar, SLABFLOW_BOOL, {}).where;
  if (tree == nullptr && option.default_text == nullptr) return value;
  const Tree fallback = Tree::of_text(tree == nullptr ? option.default_text : "", value.where);
  if (tree == nullptr) tree = &fallback;
  if (tree->is_text() && is_param(tree->text) && job_.params.find(tree->text)->is_list())
    tree = job_.params.find(tree->text);

  std::vector<const Tree*> items{tree};
  if (has(option, SLABFLOW_OPTION_PER_AXIS)) {
    items = tree->is_list() ? tree->as_list() : std::vector<const Tree*>(axes, tree);
    if (std::ssize(items) != axes) {
      refuse(value.where, "'{}' has {}, but the array has {}; give one value, or one for each axis", option.name,
             counted(std::ssize(items), "value"), counted(axes, "axis", "axes"));
    }
  } else if (option.kind == SLABFLOW_OPTION_ARRAY) {
    read_array(option, *tree, value);
    return value;
  } else if (has(option, SLABFLOW_OPTION_LIST)) {
    items = tree->as_list();
  }
  for (const Tree* item : items) read_item(option, *item, axes, value);
  if (tree->is_list() || items.size() != 1) value.shape = {std::ssize(items)};
  return value;
}

void GraphBuilder::read_item(const slabflow_option& option, const Tree& item, int axes, OptionValue& value) {
  if (option.kind == SLABFLOW_OPTION_FLAG) {
    const Tree* param = item.is_text() ? job_.params.find(item.text) : nullptr;
    value.numbers.push_back((param != nullptr ? *param : item).as_flag() ? 1 : 0);
  } else if (option.kind == SLABFLOW_OPTION_CHOICE) {
    value.numbers.push_back(static_cast<double>(item.as_choice(option.name, split(option.choices, ' '))));
  } else if (option.kind == SLABFLOW_OPTION_ARRAY) {
    OptionValue& array = value.items.emplace_back();
    array.where = item.where;
    read_array(option, item, array);
  } else if (option.kind != SLABFLOW_OPTION_AXIS) {
    read_number(option, item, value);
  } else if (has(option, SLABFLOW_OPTION_LIST) && item.text == "all" && value.numbers.empty()) {
    for (int axis = 0; axis < axes; ++axis) value.numbers.push_back(axis);
    value.shape = {axes};
  } else {
    const int axis = read_axis(item, axes);
    if (std::ranges::count(value.numbers, axis) > 0) refuse(item.where, "'{}' names axis {} twice", option.name, axis);
    value.numbers.push_back(axis);
  }
}

void GraphBuilder::read_array(const slabflow_option& option, const Tree& tree, OptionValue& value) {
  if (tree.is_list()) {
    for (const Tree* level = &tree; level->is_list(); level = level->items.data()) {
      if (level->items.empty()) refuse(level->where, "'{}' has an empty list", option.name);
      if (value.shape.size() == max_axes) refuse(level->where, "'{}' has more than {} axes", option.name, max_axes);
      value.shape.push_back(std::ssize(level->items));
    }
    return read_nested(option, tree, 0, value);
  }
  const NodeId id = build_formula(tree);
  const Domain domain = graph_[id].domain;
  if (domain.axes() == 0) return read_number(option, tree, value);
  if (!domain.same_as(Domain::fixed(domain.bound))) {
    refuse(tree.where, "the shape of '{}' must be known before the run, but this one depends on data", option.name);
  }
  if (domain.shape.product() == 0 || domain.shape.product() > most_option_elements) {
    refuse(tree.where, "'{}' must have between 1 and {} elements, but is {}", option.name, most_option_elements,
           describe(domain));
  }
  value.shape = domain.shape;
  value.numbers.assign(domain.shape.product(), 1);
  value.late.emplace_back(0, graph_[id].is_replicated() ? id : gathered(id));
}

void GraphBuilder::read_nested(const slabflow_option& option, const Tree& tree, int depth, OptionValue& value) {
  if (depth == value.shape.size()) return read_number(option, tree, value);
  if (!tree.is_list() || std::ssize(tree.items) != value.shape[depth]) {
    refuse(tree.where, "the lists of '{}' are ragged: expected {} here", option.name,
           counted(value.shape[depth], "value"));
  }
  for (const Tree& item : tree.items) read_nested(option, item, depth + 1, value);
}

void GraphBuilder::read_number(const slabflow_option& option, const Tree& tree, OptionValue& value) {
  std::optional<HostArray> known = parse_number(tree.as_text(fmt::format("a number for '{}'", option.name)));
  if (!known) {
    const NodeId id = build_formula(tree);
    if (graph_[id].domain.axes() > 0)
      refuse(tree.where, "'{}' must be a number, but '{}' is an array", option.name, tree.text);
    known = constant_value(id);
    if (!known && !has(option, SLABFLOW_OPTION_LATE) && option.kind != SLABFLOW_OPTION_ARRAY) {
      refuse(tree.where, "'{}' must be known before the run: it may use params, but no results of steps", option.name);
    }
    if (!known) {
      value.late.emplace_back(std::ssize(value.numbers), id);
      value.numbers.push_back(std::clamp(1.0, option.minimum, option.maximum));
      return;
    }
  }
  check_limits(option, known->get<double>(), tree.where);
  value.set_number(std::ssize(value.numbers), *known);
}

Index GraphBuilder::read_integer(const Tree& tree, const char* name, Index minimum, Index maximum) {
  const slabflow_option option{sizeof(option),
                               name,
                               SLABFLOW_OPTION_INTEGER,
                               0,
                               nullptr,
                               static_cast<double>(minimum),
                               static_cast<double>(maximum),
                               nullptr,
                               ""};
  OptionValue value;
  read_number(option, tree, value);
  return static_cast<Index>(value.numbers[0]);
}

int GraphBuilder::read_axis(const Tree& tree, int axes) {
  const Index axis = read_integer(tree, "axis", lowest<int32_t>);
  if (axis < -axes || axis >= axes)
    refuse(tree.where, "there is no axis {}: the array has {}", axis, counted(axes, "axis", "axes"));
  return static_cast<int>(axis < 0 ? axis + axes : axis);
}

Coords GraphBuilder::read_shape(const Tree& tree, const char* name, Index minimum) {
  const Tree* param = tree.is_text() ? job_.params.find(tree.text) : nullptr;
  const std::vector<const Tree*> lengths = (param != nullptr && param->is_list() ? *param : tree).as_list();
  if (lengths.size() > max_axes) refuse(tree.where, "'{}' has {} axes; the most is {}", name, lengths.size(), max_axes);
  Coords shape;
  for (const Tree* length : lengths) shape.push_back(read_integer(*length, name, minimum));
  return shape;
}

std::optional<DType> GraphBuilder::read_dtype(const Tree& step) {
  const Tree* dtype = step.find("dtype");
  if (dtype == nullptr) return std::nullopt;
  return at_location(dtype->where, [&] { return parse_dtype(dtype->as_text("a type")); });
}

}  // namespace slabflow
