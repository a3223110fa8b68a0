// Adds loops to a graph: their states, the event that ends them, and their results.
#include <set>

#include "core/graph/builder.hpp"

namespace slabflow {
namespace {

/// Gives the nodes outside a loop that its body reads. `waiting` begins as the values that the loop records.
std::vector<NodeId> invariants_of(const Graph& graph, int index, std::vector<NodeId> waiting) {
  const Loop& loop = graph.loops[index];
  std::set<NodeId> seen;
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

int GraphBuilder::begin_loop(const Results& firsts, Index times, Index every, Results& current) {
  const auto index = static_cast<int>(graph_.loops.size());
  Loop loop{.times = times, .every = every};
  for (const auto& [name, first] : firsts) {
    const NodeId id = add({.kind = Node::State{first},
                           .dtype = graph_[first].dtype,
                           .real = graph_[first].real,
                           .label = step_.label + "." + name,
                           .loop = index,
                           .annotation = graph_[first].annotation});
    graph_.nodes[id].annotation.is_coordinate = false;
    loop.states.push_back({first, id, no_node, no_node});
    current.push_back({name, id});
  }
  graph_.loops.push_back(loop);
  return index;
}

void GraphBuilder::set_next(int loop, size_t state, const NamedNode& next) {
  const Node current = graph_[graph_.loops[loop].states[state].current];
  const Node& node = graph_[next.node];
  if (is_complex(node.dtype) && !is_complex(current.dtype))
    refuse({},
           "the state '{}' is {}, but its next value is complex; make its first value complex too, as in complex(a, 0)",
           next.name, name_of(current.dtype));
  if (is_real(node.dtype) && !is_real(part_type_of(current.dtype))) {
    refuse({},
           "the state '{}' is {}, but its next value is {}; give the state a floating-point first value, or round its "
           "next value in a step with 'dtype'",
           next.name, name_of(current.dtype), name_of(node.dtype));
  }
  if (!node.domain.same_as(current.domain))
    refuse({},
           "the state '{}' has the shape {}, but its next value has the shape {}; a state must keep its shape in every "
           "round",
           next.name, describe(current.domain), describe(node.domain));
  graph_.loops[loop].states[state].next = converted(next.node, current.dtype);
}

void GraphBuilder::set_until(int loop, NodeId test) {
  const Node& node = graph_[test];
  if (node.dtype != SLABFLOW_BOOL || node.domain.axes() != 0) {
    refuse({}, "'until' must give a single true or false, as max(abs(a - b)) < 1e-6 does, but it gives {} {}",
           describe(node.domain), name_of(node.dtype));
  }
  graph_.loops[loop].until = test;
}

Results GraphBuilder::end_loop(int loop, const Results& firsts, const std::vector<Recording>& records) {
  Loop& own = graph_.loops[loop];
  std::vector<NodeId> recorded;
  for (const Recording& record : records) {
    recorded.push_back(record.value.node);
    if (graph_[record.value.node].domain.axes() == max_axes)
      refuse({}, "the record '{}' would have more than {} axes, since a record adds an axis for the rounds",
             record.value.name, max_axes);
  }
  if (records.size() > most_records) refuse({}, "a loop may have {} records at most", most_records);
  Node end{.kind = Node::LoopEnd{loop}, .after = invariants_of(graph_, loop, recorded)};
  for (const Loop::State& state : own.states)
    end.arrays.push_back({state.first, Access::same_place(graph_[state.first].domain.axes())});
  own.node = add(std::move(end));

  if (!records.empty() && graph_[own.node].loop != no_loop)
    refuse({},
           "a loop inside another cannot record, since each outer round would replace its records; record in the outer "
           "loop");
  Results results;
  const auto add_result = [&](const std::string& name, Node result) {
    result.after = {own.node};
    result.loop = no_loop;
    return results.emplace_back(NamedNode{name, add(std::move(result))}).node;
  };
  for (size_t i = 0; i < own.states.size(); ++i)
    own.states[i].last = add_result(firsts[i].name, graph_[own.states[i].current]);
  own.iterations = add_result("iterations", {.kind = Node::Result{}, .dtype = SLABFLOW_INT64});
  if (own.until != no_node) own.converged = add_result("converged", {.kind = Node::Result{}});
  for (const auto& [value, every] : records) {
    Annotation annotation = graph_[value.node].annotation;
    const auto rounds = static_cast<double>(every);
    // The new axis gets a name only if the others have some, so that a job which names no axis writes no dimension
    // scales.
    const bool is_named = !std::ranges::all_of(annotation.axes, &Axis::is_blank);
    annotation.axes.insert(annotation.axes.begin(),
                           is_named ? Axis{.name = "round", .even = EvenSpacing{rounds, rounds}} : Axis{});
    annotation.is_coordinate = false;
    own.records.push_back(add_result(value.name, {.kind = Node::Recorded{value.node, every},
                                                  .dtype = graph_[value.node].dtype,
                                                  .real = graph_[value.node].real,
                                                  .label = step_.label + "." + value.name,
                                                  .annotation = annotation}));
  }
  return results;
}

}  // namespace slabflow
