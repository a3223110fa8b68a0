// The names of axes: where a job gives them, and where it uses them.
#include <set>

#include "core/base/text.hpp"
#include "core/job/keys.hpp"
#include "core/load/loader.hpp"

namespace slabflow {

using formula::Expression;

int JobLoader::read_axis(const Tree& tree, const Annotation& array) {
  const std::string word(trimmed(tree.as_text("an axis")));
  const auto axes = static_cast<int>(array.axes.size());
  if (job_.params.find(word) == nullptr) {
    if (const int named = array.axis_named(word); named >= 0) return named;
    std::vector<std::string> names = array.names();
    std::erase(names, "");
    if (is_identifier(word) && !is_declared(word)) {
      if (names.empty())
        refuse(tree.where,
               "there is no axis '{}', since the axes of this array have no names; use the axis's number, or name the "
               "axes with 'dims' on the input",
               word);
      throw UserError(tree.where, unknown_name("axis", word, names));
    }
  }
  const Index axis = read_integer(tree, "axis", lowest<int32_t>);
  if (axis < -axes || axis >= axes)
    refuse(tree.where, "there is no axis {}: the array has {}, and the first axis is 0", axis,
           counted(axes, "axis", "axes"));
  return static_cast<int>(axis < 0 ? axis + axes : axis);
}

std::vector<const Tree*> JobLoader::read_per_axis(const char* option, const Tree& tree, const Annotation& array) {
  const size_t axes = array.axes.size();
  if (tree.is_map()) {
    std::vector<const Tree*> items(axes);
    for (const Tree& item : tree.items) {
      // Sweeps and checkpoints follow the names in values only, so a key must not depend on one.
      const int named = array.axis_named(item.key);
      if (named < 0 && !parse_number(item.key) &&
          (!is_identifier(item.key) || is_declared(item.key) || job_.params.find(item.key) != nullptr))
        refuse(item.key_where,
               "'{}' is not the name or the number of an axis; to use a param here, write it as \"${{name}}\"",
               item.key);
      const int axis = named >= 0 ? named : read_axis(Tree::of_text(item.key, item.key_where), array);
      if (std::exchange(items[axis], &item) != nullptr)
        refuse(item.key_where, "'{}' names axis {} twice", option, axis);
    }
    return items;
  }
  if (tree.is_list() && tree.items.size() != axes) {
    refuse(tree.where, "'{}' has {}, but the array has {}; give one value, or one for each axis", option,
           counted(std::ssize(tree.items), "value"), counted(std::ssize(array.axes), "axis", "axes"));
  }
  return tree.is_list() ? tree.as_list() : std::vector(axes, &tree);
}

StatedAxes JobLoader::read_stated_axes(const Tree& entry, Annotation array) {
  StatedAxes stated;
  if (const Tree* dims = entry.find("dims")) {
    stated.names = array.names();
    const std::vector<const Tree*> names = read_per_axis("dims", or_list_param(*dims), array);
    std::set<std::string> seen;
    for (size_t axis = 0; axis < names.size(); ++axis) {
      std::string& name = stated.names[axis];
      if (names[axis] != nullptr) name = names[axis]->as_text("the name of an axis");
      if (names[axis] != nullptr && !is_identifier(name))
        refuse(names[axis]->where,
               "'{}' cannot name an axis: use only letters, digits and _, and do not start with a digit", name);
      if (!name.empty() && !seen.insert(name).second) refuse(dims->where, "'dims' gives two axes the name '{}'", name);
    }
    stated.apply_to(array);
  }
  if (const Tree* spacing = entry.find("spacing")) {
    const Tree& given = or_list_param(*spacing);
    for (const Tree* item :
         read_per_axis("spacing", given.is_list() && given.items.size() == 1 ? given.items[0] : given, array)) {
      OptionValue value;
      if (item != nullptr)
        read_number(Option{.name = "spacing", .minimum = 1e-300, .maximum = 1e300}.table(), *item, value);
      stated.spacings.push_back(item == nullptr ? std::nullopt : std::optional(value.numbers[0]));
    }
  }
  if (const Tree* unit = entry.find("unit")) {
    for (const Tree* item : read_per_axis("unit", or_list_param(*unit), array)) {
      // A single unit applies only to the axes that have a spacing, if the job gives any.
      const bool is_meant =
          item != nullptr && (item != unit || stated.spacings.empty() || stated.spacings[stated.units.size()]);
      stated.units.push_back(is_meant ? std::optional(item->as_text("a unit")) : std::nullopt);
    }
  }
  return stated;
}

NodeId JobLoader::build_axis_call(const Expression& call, NodeId array, const Location& where) {
  const Expression& axis = call.operands[1];
  const bool is_name = axis.kind == Expression::Kind::name;
  const NodeId number = is_name ? graph_.constant(HostArray::scalar<Index>(
                                      read_axis(Tree::of_text(axis.word, where), Annotation(graph_[array].annotation))))
                                : build_expression(axis, where);
  const int which = graph_.axis_of(array, number, call.word);
  return call.word == "size" ? graph_.length_of(array, which) : graph_.coordinates_of(array, which, true);
}

Expression JobLoader::with_axes_numbered(Expression expression, const Location& where, const Annotation* own) {
  std::vector<Expression*> names;
  std::vector<const Expression*> arrays;
  const auto visit = [&](const auto& self, Expression& part) -> void {
    if (part.kind == Expression::Kind::call && part.word == "index" && part.operands.size() == 1) {
      Expression& axis = part.operands[0];
      if (axis.kind == Expression::Kind::name && job_.params.find(axis.word) == nullptr) names.push_back(&axis);
    } else if (part.kind == Expression::Kind::name ? is_declared(split(part.word, '.')[0])
                                                   : formula::is_resolved_call(part)) {
      arrays.push_back(&part);
    } else {
      for (Expression& operand : part.operands) self(self, operand);
    }
  };
  visit(visit, expression);
  for (Expression* name : names) {
    // Arrays broadcast by their last axes, so an axis has one number from the end in all of them.
    const auto number_by = [&](const Annotation& array) {
      if (const int axis = array.axis_named(name->word); axis >= 0)
        *name = {.number = HostArray::scalar<Index>(axis - std::ssize(array.axes))};
    };
    if (own != nullptr) number_by(*own);
    for (const Expression* array : arrays) number_by(graph_[build_expression(*array, where)].annotation);
  }
  return expression;
}

}  // namespace slabflow
