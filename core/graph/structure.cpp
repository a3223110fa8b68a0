// The steps that shape the graph and have no kernel: select, take and iterate.
#include <set>

#include "core/base/text.hpp"
#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

const Tree& only_input(const Tree& step, const char* name) {
  const std::vector<const Tree*> inputs = step.require("input", name).as_list();
  if (inputs.size() != 1) refuse(step.find("input")->where, "{} takes 1 input, not {}", name, inputs.size());
  return *inputs[0];
}

/// What the body of a loop reads from outside it.
std::vector<NodeId> invariants_of(const Graph& graph, int index) {
  const Loop& loop = graph.loops[index];
  std::set<NodeId> seen;
  std::vector<NodeId> waiting;
  for (const Loop::State& state : loop.states) waiting.push_back(state.next);
  if (loop.until != no_node) waiting.push_back(loop.until);
  std::vector<NodeId> outside;
  while (!waiting.empty()) {
    const NodeId id = waiting.back();
    waiting.pop_back();
    if (!seen.insert(id).second) continue;
    if (graph[id].loop != index) {
      outside.push_back(id);
    } else {
      std::ranges::copy(graph[id].dependencies(), std::back_inserter(waiting));
    }
  }
  return outside;
}

}  // namespace

NodeId GraphBuilder::build_select(const Tree& step) {
  step.allow_only({"op", "input", "dtype", "select"}, "select option");
  const NodeId input = build_operand(only_input(step, "select"));
  return sliced(input, step.require("select", "select"));
}

Selection GraphBuilder::read_selection(const Tree& text, const Coords& shape) {
  const std::string items(trimmed(text.as_text("a selection in quotes")));
  Selection selection = at_location(text.where, [&] { return Selection::parse(items, shape); });
  if (items.starts_with('[') && items.find(',') != std::string::npos &&
      items.find_first_of(":.N") == std::string::npos) {
    remark(
        Remark::Kind::warning, text.where,
        fmt::format("'{0}' is a{0}, with one index for each axis, and no list of slices; if that is meant, leave the "
                    "brackets out. The operation take keeps the slices where a mask is true",
                    excerpt(items)));
  }
  return selection;
}

NodeId GraphBuilder::sliced(NodeId input, const Tree& text) {
  const Domain source = graph_[input].domain;
  const Selection selection = read_selection(text, source.shape);
  return sliced(input, selection, Selection::parse(text.text, source.bound));
}

NodeId GraphBuilder::sliced(NodeId input, const Selection& selection, const Selection& widest) {
  const Domain source = graph_[input].domain;
  Node node = new_node(NodeKind::slice, graph_[input].dtype, Domain::fixed(selection.shape));
  node.real = graph_[input].real;
  if (node.label.empty()) node.label = graph_[input].label;
  node.domain.bound = widest.shape;
  for (int axis = 0; axis < source.axes(); ++axis) {
    const int to = selection.access.axes[axis].from;
    if (to >= 0) node.domain.follow(to, source, axis, widest.shape[to] == source.bound[axis] ? no_node : next_id());
  }
  node.arrays = {{input, selection.access}};
  return settled(add(std::move(node)));
}

NodeId GraphBuilder::build_take(const Tree& step) {
  step.allow_only({"op", "input", "dtype", "axis", "where"}, "take option");
  const NodeId input = build_operand(only_input(step, "take"));
  const Domain source = graph_[input].domain;
  const Tree* axis_option = step.find("axis");
  const int axis = read_axis(axis_option != nullptr ? *axis_option : Tree::of_text("0", step.where), source.axes());
  const Tree& where = step.require("where", "take");
  const NodeId mask = build_formula(where);
  if (graph_[mask].dtype != SLABFLOW_BOOL || graph_[mask].domain.axes() != 1) {
    refuse(where.where, "'where' must be a bool array with one axis, but is {} {}", describe(graph_[mask].domain),
           name_of(graph_[mask].dtype));
  }
  if (graph_[mask].loop != no_loop) {
    refuse(where.where, "the length of this take could change from round to round, which iterate does not allow");
  }
  Domain line;
  line.push_back(source, axis);
  if (!graph_[mask].domain.is_open(0) && !line.is_open(0) && graph_[mask].domain.shape != line.shape) {
    refuse(where.where, "'where' has {}, but axis {} has {}", counted(graph_[mask].domain.shape[0], "element"), axis,
           line.shape[0]);
  }
  common_domain({mask}, true, line);

  const std::string key = fmt::format("positions of {}", mask);
  if (!top_.shared.contains(key)) top_.shared[key] = gathered(mask);
  const NodeId length_source = top_.shared[key];
  Node node = new_node(NodeKind::take, graph_[input].dtype, source);
  node.real = graph_[input].real;
  node.number = axis;
  node.after = {length_source};
  node.domain.length_source[axis] = length_source;
  node.domain.resized_by[axis] = no_node;
  node.domain.shape[axis] = node.domain.bound[axis] = graph_[mask].domain.bound[0];
  Access access = Access::same_place(source.axes());
  access.local = false;
  if (const auto known = found_.true_positions.find(length_source); known != found_.true_positions.end()) {
    access.axes[axis].positions = known->second;
    node.domain.shape[axis] = std::ssize(*known->second);
  }
  node.arrays = {{input, access}};
  return add(std::move(node));
}

GraphBuilder::Results GraphBuilder::build_iterate(const Tree& step) {
  step.allow_only({"op", "state", "steps", "next", "times", "until", "every"}, "iterate option");
  const Tree& states = step.require("state", "iterate");
  if (states.as_map("states").empty()) refuse(states.where, "iterate needs at least one state");
  Loop loop;
  for (const Tree& state : states.items) {
    if (state.key == "iterations" || state.key == "converged") {
      refuse(state.key_where, "'{}' is a result of iterate; give the state another name", state.key);
    }
    loop.states.push_back({build_formula(state), no_node, no_node, no_node});
  }
  loop.times = read_integer(step.require("times", "iterate"), "times", 0);
  if (const Tree* every = step.find("every")) {
    if (step.find("until") == nullptr)
      refuse(every->key_where, "'every' says how often 'until' is tested, but there is no 'until'");
    loop.every = read_integer(*every, "every", 1);
  }
  const auto index = static_cast<int>(graph_.loops.size());
  graph_.loops.push_back(loop);
  build_loop_body(step, index);

  loop = graph_.loops[index];
  Node node = new_node(NodeKind::loop, SLABFLOW_BOOL, {});
  node.number = index;
  node.after = invariants_of(graph_, index);
  for (const Loop::State& state : loop.states)
    node.arrays.push_back(broadcast_edge(state.first, graph_[state.first].domain));
  loop.node = add(std::move(node));

  Results results;
  const auto add_result = [&](const std::string& name, Node result) {
    result.after = {loop.node};
    result.loop = no_loop;
    return results.emplace_back(NamedNode{name, add(std::move(result))}).node;
  };
  for (size_t i = 0; i < loop.states.size(); ++i) {
    loop.states[i].last = add_result(states.items[i].key, graph_[loop.states[i].current]);
  }
  loop.iterations = add_result("iterations", new_node(NodeKind::result, SLABFLOW_INT64, {}));
  if (loop.until != no_node) loop.converged = add_result("converged", new_node(NodeKind::result, SLABFLOW_BOOL, {}));
  graph_.loops[index] = loop;
  return results;
}

void GraphBuilder::build_loop_body(const Tree& step, int index) {
  Loop loop = graph_.loops[index];
  const Tree& states = *step.find("state");
  Scope inner{scope_, scope_->prefix + step.key + "."};
  declare(inner, states, Binding::Kind::state);
  std::vector<std::string> state_names;
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const Node& first = graph_[loop.states[i].first];
    Node node = new_node(NodeKind::state, first.dtype, first.domain);
    node.label = inner.prefix + state_names.emplace_back(states.items[i].key);
    node.real = first.real;
    node.loop = index;
    loop.states[i].current = add(std::move(node));
    inner.bindings[state_names.back()].results = {{"", loop.states[i].current}};
  }
  scope_ = &inner;
  if (const Tree* steps = step.find("steps")) {
    steps->as_map("steps");
    declare(inner, *steps, Binding::Kind::step);
    for (const Tree& entry : steps->items) results_of(entry.key, entry.key_where);
  }
  const Tree& next = step.require("next", "iterate");
  next.as_map("the next value of each state");
  next.allow_only(state_names, "state");
  for (size_t i = 0; i < loop.states.size(); ++i) {
    loop.states[i].next = build_next(next.require(state_names[i], "'next'"), loop.states[i].current);
  }
  if (const Tree* until = step.find("until")) {
    loop.until = build_formula(*until);
    const Node& test = graph_[loop.until];
    if (test.dtype != SLABFLOW_BOOL || test.domain.axes() != 0) {
      refuse(until->where, "'until' must be one true or false, such as max(abs(a - b)) < 1e-6, but is {} {}",
             describe(test.domain), name_of(test.dtype));
    }
  }
  scope_ = inner.outer;
  graph_.loops[index] = loop;
}

NodeId GraphBuilder::build_next(const Tree& entry, NodeId state) {
  const NodeId next = build_formula(entry);
  const DType dtype = graph_[state].dtype;
  if (is_real(graph_[next].dtype) && !is_real(dtype)) {
    refuse(entry.where, "the state '{}' is {}, but its next value is {}; start it as a real, or round with 'dtype'",
           entry.key, name_of(dtype), name_of(graph_[next].dtype));
  }
  if (!graph_[next].domain.same_as(graph_[state].domain)) {
    refuse(entry.where, "the state '{}' has the shape {}, but its next value has {}", entry.key,
           describe(graph_[state].domain), describe(graph_[next].domain));
  }
  return converted(next, dtype);
}

}  // namespace slabflow
