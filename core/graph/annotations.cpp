#include "core/graph/annotations.hpp"

#include <set>

#include "core/base/text.hpp"

namespace slabflow {
namespace {

/// Merges the axes of several arrays that are lined up with one axis of a result. If their coordinates differ, the
/// result has none.
class AxisUnion {
 public:
  void add(const Axis& other) {
    if (axis_.name.empty()) axis_.name = other.name;
    if (are_in_conflict_ || (!other.even && !other.listed)) return;
    if (!axis_.even && !axis_.listed) {
      axis_ = {std::move(axis_.name), other.unit, other.attributes, other.even, other.listed, other.picked_by};
    } else if (!axis_.has_coordinates_of(other)) {
      are_in_conflict_ = true;
      axis_ = axis_.name_only();
    }
  }
  const Axis& axis() const { return axis_; }

 private:
  Axis axis_;
  bool are_in_conflict_ = false;
};

/// The indices [begin, end) of a result's axis come from one axis of an input.
struct Stretch {
  Index begin;
  Index end;
  Axis axis;  ///< of those indices
};

/// Joins stretches that tile an axis, as the inputs of `concatenate` do.
Axis joined_axis(std::vector<Stretch> stretches, Index length) {
  std::ranges::sort(stretches, {}, &Stretch::begin);
  const Axis& first = stretches[0].axis;
  if (length > most_coordinates) return first.name_only();
  // If all stretches have the same even coordinates, the joined axis continues them.
  const auto counts_alike = [&](const Stretch& each) { return first.even && each.axis.has_coordinates_of(first); };
  if (std::ranges::all_of(stretches, counts_alike)) return first;
  HostArray values(SLABFLOW_FLOAT64, {length});
  Index done = 0;
  for (const auto& [begin, end, axis] : stretches) {
    if (!axis.has_coordinates() || axis.unit != first.unit || begin > done) return first.name_only();
    for (; done < end; ++done) values.words()[done] = bits_as<Index>(axis.coordinate(done - begin));
  }
  if (done < length) return first.name_only();
  return {first.name, first.unit, first.attributes, std::nullopt, std::make_shared<HostArray>(std::move(values))};
}

/// Element i stands for `count` elements from first + i * step on, and lies at the mean of their coordinates.
Axis averaged(const Axis& axis, Index first, Index step, Index count, Index length) {
  const bool are_cells = count > 2 && count == step && first >= 0 && axis.has_coordinates() && axis.listed &&
                         first + length * step <= axis.listed->shape()[0];
  if (!are_cells)
    return axis.sampled(static_cast<double>(first) + static_cast<double>(count - 1) / 2, static_cast<double>(step),
                        length);
  HostArray means(SLABFLOW_FLOAT64, {length});
  for (Index i = 0; i < length; ++i) {
    double sum = 0;
    for (Index k = 0; k < count; ++k) sum += axis.coordinate(first + i * step + k);
    means.words()[i] = bits_as<Index>(sum / static_cast<double>(count));
  }
  return {axis.name, axis.unit, axis.attributes, std::nullopt, std::make_shared<HostArray>(std::move(means))};
}

class ResultAxes {
 public:
  ResultAxes(const Graph& graph, const Invocation& invocation, std::span<const NodeId> inputs, const Node& result)
      : graph_(graph), prepared_(invocation.prepared), inputs_(inputs), result_(result) {}

  Axis axis(int number) const {
    const slabflow_axis_source& source = prepared_.signature.axis_sources[number];
    if (source.kind != SLABFLOW_AXIS_BY_ACCESS) return as_declared(source, result_.domain.bound[number]);
    if (prepared_.signature.pattern == SLABFLOW_WINDOW && result_.domain.bound == input(0).domain.bound)
      return input(0).annotation.axes[number];
    if (!prepared_.given.empty() || prepared_.accesses.empty()) return result_.annotation.axes[number];
    return by_accesses(number);
  }

 private:
  const Node& input(int position) const { return graph_[inputs_[position]]; }

  Axis as_declared(const slabflow_axis_source& source, Index length) const {
    if (source.kind == SLABFLOW_AXIS_NEW || source.input < 0 || source.input >= std::ssize(inputs_)) return {};
    const Node& from = input(source.input);
    if (source.kind == SLABFLOW_AXIS_OF_VALUES) {
      // The files of a job that names no axis are to hold nothing but its arrays.
      if (std::ranges::all_of(input(0).annotation.axes, &Axis::is_blank)) return {};
      const std::string& meaning = from.annotation.long_name;
      const std::string name = is_identifier(meaning)        ? meaning
                               : from.label == result_.label ? "group"
                                                             : split(from.name(), '.').back();
      return {.name = name, .even = EvenSpacing{}};
    }
    if (source.axis < 0 || source.axis >= from.domain.axes()) return {};
    const Axis& own = from.annotation.axes[source.axis];
    return source.kind == SLABFLOW_AXIS_NAME_ONLY ? own.name_only() : own.sampled(source.offset, source.scale, length);
  }

  /// An axis that is read at a list of positions has the coordinates at those, unless the list has an axis of its own.
  Axis at_positions(const Node& table, int axis, const Node& list) const {
    const Axis& own = table.annotation.axes[axis];
    if (const auto* known = list.kind.find<Node::Constant>()) return own.picked(known->value, table.domain.bound[axis]);
    const auto picks = std::ranges::find_if(
        result_.arrays, [&](const Edge& edge) { return graph_[edge.node].kind.is<Node::Picked>(); });
    if (picks == result_.arrays.end() || !own.has_coordinates()) return own.name_only();
    Axis waiting = own;
    waiting.picked_by = picks->node;
    return waiting;
  }

  Axis by_accesses(int number) const {
    const Index length = result_.domain.bound[number];
    std::vector<Stretch> stretches;
    AxisUnion whole;
    bool is_followed = false;
    for (const slabflow_access& access : prepared_.accesses) {
      const Node& from = input(access.input);
      for (int axis = 0; axis < from.domain.axes(); ++axis) {
        const auto [follows, scale, first, count, divisor, in_layers, indexed_by] = access.axes[axis];
        const Axis& own = from.annotation.axes[axis];
        if (indexed_by > 0 && axis == number && input(indexed_by).domain.axes() == 1 &&
            input(indexed_by).annotation.axes[0].is_blank())
          return at_positions(from, axis, input(indexed_by));
        is_followed = is_followed || follows == number;
        if (follows != number || divisor != 1 || (access.slanted_axes >> axis & 1) != 0) continue;
        const Index begin = std::clamp<Index>(access.begin[number], 0, length);
        const Index end = std::clamp<Index>(access.end[number], begin, length);
        const bool depends_on_data = from.domain.is_open(axis) &&
                                     (first != 0 || scale != 1 || count != 1 || end - begin != from.domain.bound[axis]);
        const Axis part =
            depends_on_data ? own.name_only() : averaged(own, begin * scale + first, scale, count, end - begin);
        if (end - begin == length) whole.add(part);
        if (end - begin < length && begin < end) stretches.push_back({begin, end, part});
      }
    }
    if (!stretches.empty()) whole.add(joined_axis(std::move(stretches), length));
    // A reduction may keep an axis with the length 1.
    const bool is_kept = !is_followed && length == 1 && result_.domain.axes() == input(0).domain.axes() &&
                         prepared_.accesses[0].axes[number].follows < 0 && prepared_.accesses[0].axes[number].count > 1;
    return is_kept ? input(0).annotation.axes[number].name_only() : whole.axis();
  }

  const Graph& graph_;
  const Prepared& prepared_;
  std::span<const NodeId> inputs_;
  const Node& result_;
};

/// Whether each element of the result is one of the first input's, and lies where that did.
bool only_picks(const Prepared& prepared) {
  return prepared.signature.pattern == SLABFLOW_DECLARED && prepared.accesses.size() == 1 &&
         prepared.accesses[0].axes[0].count == 1 && prepared.signature.axis_sources[0].kind == SLABFLOW_AXIS_BY_ACCESS;
}

}  // namespace

std::vector<Axis> broadcast_axes(const Graph& graph, const Node& node, std::vector<std::string>& warnings) {
  std::vector<AxisUnion> unions(node.domain.axes());
  for (const Edge& edge : node.arrays) {
    const Node& array = graph[edge.node];
    for (int axis = 0; axis < array.domain.axes(); ++axis) {
      const int to = edge.access.axes[axis].from;
      if (to < 0) continue;
      const Axis& own = array.annotation.axes[axis];
      if (const std::string& name = unions[to].axis().name;
          !name.empty() && !own.name.empty() && name != own.name && node.domain.bound[to] > 1) {
        warnings.push_back(fmt::format(
            "the axis '{}' of '{}' is lined up with the axis '{}' of another array, since arrays are matched from "
            "their last axes and not by name; if that is not meant, transpose one, or keep reduced axes with keepdims",
            own.name, array.label, name));
      }
      unions[to].add(own);
    }
  }
  std::vector<Axis> axes;
  for (const AxisUnion& each : unions) axes.push_back(each.axis());
  return axes;
}

std::string units_of(const formula::Expression& expression,
                     const std::map<const formula::Expression*, std::string>& operands) {
  if (const auto known = operands.find(&expression); known != operands.end()) return known->second;
  constexpr std::array keeping{"+", "-", "abs", "minimum", "maximum", "where"};
  if (std::ranges::count(keeping, expression.word) == 0) return {};
  std::set<std::string> units;
  for (const formula::Expression& operand :
       std::span(expression.operands).subspan(expression.word == "where" ? 1 : 0)) {
    if (operand.word != "nan") units.insert(units_of(operand, operands));
  }
  // The difference of two dates is no date.
  return units.size() == 1 && units.begin()->find(" since ") == std::string::npos ? *units.begin() : "";
}

Annotation annotation_of_result(const Graph& graph, const Invocation& invocation, std::span<const NodeId> inputs,
                                NodeId result) {
  const Prepared& prepared = invocation.prepared;
  Annotation annotation;
  if (prepared.signature.keeps_units != 0) {
    const Annotation& first = annotation = graph[inputs[0]].annotation;
    const auto differs = [&](NodeId other) { return graph[other].annotation.units != first.units; };
    if (std::ranges::any_of(inputs.first(std::min<size_t>(inputs.size(), invocation.operation->max_inputs)), differs))
      annotation = {};
    annotation.is_coordinate = annotation.is_coordinate && graph[result].domain.axes() == 1 && only_picks(prepared);
    annotation.axes.clear();
  }
  const ResultAxes axes(graph, invocation, inputs, graph[result]);
  for (int axis = 0; axis < graph[result].domain.axes(); ++axis) annotation.axes.push_back(axes.axis(axis));
  return annotation;
}

Annotation with_found_coordinates(const Graph& graph, const FoundLengths& found, Annotation annotation) {
  for (Axis& axis : annotation.axes) {
    if (axis.picked_by < 0) continue;
    const Node& picks = graph[std::exchange(axis.picked_by, -1)];
    const auto [array, along] = picks.kind.as<Node::Picked>();
    const auto positions = found.positions.find(picks.after[0]);
    axis = positions == found.positions.end() ? axis.name_only()
                                              : axis.picked(positions->second->list, graph[array].domain.bound[along]);
  }
  return annotation;
}

}  // namespace slabflow
