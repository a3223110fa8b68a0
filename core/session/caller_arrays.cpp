#include "core/session/caller_arrays.hpp"

namespace slabflow {
void check_outputs(const Graph& graph, const CallerArrays& outputs, bool lengths_are_known) {
  for (const auto& [name, id] : graph.delivered) {
    const CallerArray& bound = outputs.at(name);
    Domain domain = graph[id].domain;
    if (lengths_are_known) domain = Domain::fixed(domain.shape);
    bool fits = bound.own.dtype == graph[id].dtype && bound.shape.size() == domain.axes();
    for (int axis = 0; fits && axis < domain.axes(); ++axis)
      fits = domain.is_open(axis) || bound.shape[axis] == domain.shape[axis];
    if (!fits)
      refuse({}, "'{}' is {} {}, but is bound as {} {}", name, describe(domain), name_of(graph[id].dtype),
             describe(bound.shape), name_of(bound.own.dtype));
  }
}

void deliver_outputs(const PassContext& run, const CallerArrays& outputs) {
  if (outputs.empty()) return;
  for (const auto& [name, id] : run.graph.delivered) {
    const CallerArray& bound = outputs.at(name);
    const int store = run.plan.store_of.at(id);
    Redistribution what{bound.own.dtype, bound.shape, {}, [&](int rank) { return bound.boxes[rank]; }};
    what.held = [&](int rank) { return run.plan.stores[store].split.parts(rank); };
    Exchange(what, run.rank.comm.rank(), run.rank.comm.size(), run.plan.staging_bytes)
        .run(run.rank, run.buffers, run.held.stores[store].get(), bound.store(run.rank.device).get());
  }
  run.rank.agree();
}

}  // namespace slabflow
