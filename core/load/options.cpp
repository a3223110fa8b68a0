// Reads the options of a step by its operation's schema.
#include "core/base/text.hpp"
#include "core/load/loader.hpp"

namespace slabflow {
namespace {

constexpr Index most_option_elements = 1 << 24;

bool has(const slabflow_option& option, uint32_t flag) { return (option.flags & flag) != 0; }

/// If any axis has a pair, this gives the values for the starts of all axes, and then those for their ends.
void split_ends(const slabflow_option& option, std::vector<const Tree*>& items) {
  if (std::ranges::none_of(items, &Tree::is_list)) return;
  const size_t axes = items.size();
  for (size_t axis = 0; axis < axes; ++axis) {
    const Tree& item = *items[axis];
    if (item.is_list() && item.items.size() != 2)
      refuse(item.where, "for each axis, '{}' takes one value or a pair [start, end], but this axis has {}",
             option.name, counted(std::ssize(item.items), "value"));
    items.push_back(item.as_list().back());
    items[axis] = item.as_list().front();
  }
}

}  // namespace

OptionValue JobLoader::read_option(const slabflow_option& option, const Tree& given, const Annotation& array) {
  OptionValue value{.given = true, .where = given.where};
  if (option.kind == SLABFLOW_OPTION_TEXT) {
    value.text = given.as_text(fmt::format("text in quotes for '{}'", option.name));
    return value;
  }
  const Tree& tree = or_list_param(given);
  if (option.kind == SLABFLOW_OPTION_INPUT && has(option, SLABFLOW_OPTION_LIST)) {
    for (const Tree* name : tree.as_list())
      value.items.push_back(
          {.given = true, .where = name->where, .text = std::string(trimmed(name->text)), .input = node_named(*name)});
    return value;
  }
  if (option.kind == SLABFLOW_OPTION_ARRAY && option.choices != nullptr && tree.is_text() &&
      std::ranges::count(split(option.choices, ' '), tree.text) > 0) {
    value.text = tree.text;
    return value;
  }
  if (option.kind == SLABFLOW_OPTION_INPUT) {
    value.input = read_input_option(option, tree);
    return value;
  }

  std::vector<const Tree*> items{&tree};
  const char* neutral_text = option.neutral_text != nullptr ? option.neutral_text : option.default_text;
  const Tree neutral = Tree::of_text(neutral_text != nullptr ? neutral_text : "", given.where);
  if (has(option, SLABFLOW_OPTION_PER_AXIS) ||
      (has(option, SLABFLOW_OPTION_PER_END) && (tree.is_list() || tree.is_map()))) {
    items = read_per_axis(option.name, tree, array);
    if (neutral_text == nullptr && std::ranges::count(items, nullptr) > 0)
      refuse(given.where, "'{}' needs a value for every axis", option.name);
    std::ranges::replace(items, nullptr, &neutral);
    if (has(option, SLABFLOW_OPTION_PER_END)) split_ends(option, items);
  } else if (option.kind == SLABFLOW_OPTION_ARRAY) {
    read_array(option, tree, value);
    return value;
  } else if (has(option, SLABFLOW_OPTION_LIST)) {
    items = tree.as_list();
  }
  for (const Tree* item : items) read_item(option, *item, array, value);
  if (tree.is_list() || tree.is_map() || items.size() != 1) value.shape = {std::ssize(items)};
  return value;
}

FormatOptions JobLoader::read_format_options(const FormatSchema& schema, const Tree& entry) {
  FormatOptions options;
  for (const Option& option : schema) {
    const Tree* tree = entry.find(option.name);
    if (tree == nullptr) continue;
    FormatValue& value = options[option.name] = {tree->where, {}, std::make_shared<Tree>(*tree), tree->text};
    if (option.kind == SLABFLOW_OPTION_TEXT) continue;
    value.numbers = read_option(option.table(), *tree, {}).numbers;
    value.spelling = fmt::to_string(fmt::join(value.numbers, " "));
  }
  return options;
}

/// Lists of numbers make a constant array, which is int64 if all are whole.
NodeId JobLoader::read_input_option(const slabflow_option& option, const Tree& tree) {
  if (!tree.is_list()) return build_formula(tree);
  OptionValue value{.shape = {0}};
  if (!tree.items.empty()) read_array(option, tree, value = {});
  return graph_.constant(HostArray::of(value.numbers, value.shape, true));
}

void JobLoader::read_item(const slabflow_option& option, const Tree& item, const Annotation& array,
                          OptionValue& value) {
  const auto axes = static_cast<int>(array.axes.size());
  if (option.kind == SLABFLOW_OPTION_FLAG) {
    const Tree* param = item.is_text() ? job_.params.find(item.text) : nullptr;
    value.numbers.push_back((param != nullptr ? *param : item).as_flag() ? 1 : 0);
  } else if (option.kind == SLABFLOW_OPTION_CHOICE) {
    value.numbers.push_back(static_cast<double>(item.as_choice(option.name, split(option.choices, ' '))));
  } else if (option.kind == SLABFLOW_OPTION_ARRAY) {
    OptionValue& numbers = value.items.emplace_back();
    numbers.where = item.where;
    read_array(option, item, numbers);
  } else if (option.kind != SLABFLOW_OPTION_AXIS) {
    read_number(option, item, value);
  } else if (has(option, SLABFLOW_OPTION_LIST) && item.text == "all" && value.numbers.empty()) {
    for (int axis = 0; axis < axes; ++axis) value.numbers.push_back(axis);
    value.shape = {axes};
  } else {
    const int axis = read_axis(item, array);
    if (std::ranges::count(value.numbers, axis) > 0) refuse(item.where, "'{}' names axis {} twice", option.name, axis);
    value.numbers.push_back(axis);
  }
}

void JobLoader::read_array(const slabflow_option& option, const Tree& tree, OptionValue& value) {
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
    refuse(tree.where,
           "the shape of '{}' must be known before the run, but the shape of this array depends on the data",
           option.name);
  }
  if (domain.shape.product() == 0 || domain.shape.product() > most_option_elements) {
    refuse(tree.where, "'{}' must have between 1 and {} elements, but its shape is {}", option.name,
           most_option_elements, describe(domain));
  }
  graph_.hold_in(value, id);
}

void JobLoader::read_nested(const slabflow_option& option, const Tree& tree, int depth, OptionValue& value) {
  if (depth == value.shape.size()) return read_number(option, tree, value);
  if (!tree.is_list() || std::ssize(tree.items) != value.shape[depth]) {
    refuse(tree.where, "the nested lists of '{}' must all have the same length: expected {} here", option.name,
           counted(value.shape[depth], "value"));
  }
  for (const Tree& item : tree.items) read_nested(option, item, depth + 1, value);
}

void JobLoader::read_number(const slabflow_option& option, const Tree& tree, OptionValue& value) {
  std::optional<HostArray> known = parse_number(tree.as_text(fmt::format("a number for '{}'", option.name)));
  if (!known) {
    const NodeId id = build_formula(tree);
    if (graph_[id].domain.axes() > 0)
      refuse(tree.where, "'{}' must be a number, but '{}' is an array", option.name, tree.text);
    if (const HostArray* constant = graph_.constant_value(id)) known = *constant;
    if (!known && !has(option, SLABFLOW_OPTION_LATE) && option.kind != SLABFLOW_OPTION_ARRAY) {
      refuse(tree.where,
             "'{}' must be known before the run: it may use numbers and params, but not the results of steps",
             option.name);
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

Index JobLoader::read_integer(const Tree& tree, const char* name, Index minimum, Index maximum) {
  const Option option{.name = name,
                      .kind = SLABFLOW_OPTION_INTEGER,
                      .minimum = static_cast<double>(minimum),
                      .maximum = static_cast<double>(maximum)};
  OptionValue value;
  read_number(option.table(), tree, value);
  return static_cast<Index>(value.numbers[0]);
}

Coords JobLoader::read_shape(const Tree& tree) {
  const std::vector<const Tree*> lengths = or_list_param(tree).as_list();
  if (lengths.size() > max_axes)
    refuse(tree.where, "'shape' has {} axes, but an array may have {} at most", lengths.size(), max_axes);
  Coords shape;
  for (const Tree* length : lengths) shape.push_back(read_integer(*length, "shape", 0));
  return shape;
}

std::optional<DType> JobLoader::read_dtype(const Tree& step) {
  const Tree* dtype = step.find("dtype");
  if (dtype == nullptr) return std::nullopt;
  return at_location(dtype->where, [&] { return parse_dtype(dtype->as_text("a type")); });
}

}  // namespace slabflow
