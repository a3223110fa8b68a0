#include "core/run/caller_arrays.hpp"

#include "core/run/run_state.hpp"

namespace slabflow {
namespace {

std::unique_ptr<Store> store_over(const CallerArray& array, const Device& device) {
  return std::make_unique<Store>(array.on_device || !device.is_gpu() ? Place::backend : Place::host, array.own);
}

}  // namespace

void adopt_inputs(RunState& state, const CallerArrays& inputs) {
  for (const auto& [name, array] : inputs)
    state.distributed_inputs[name] = {array.boxes, store_over(array, state.device)};
}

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

void deliver_outputs(RunState& state, const CallerArrays& outputs) {
  if (outputs.empty()) return;
  for (const auto& [name, id] : state.graph.delivered) {
    const CallerArray& bound = outputs.at(name);
    const int store = state.plan.store_of.at(id);
    Redistribution what{bound.own.dtype, bound.shape, {}, [&](int rank) { return bound.boxes[rank]; }};
    what.held = [&](int rank) { return state.plan.stores[store].split.parts(rank); };
    Exchange(what, state.comm.rank(), state.comm.size(), state.plan.staging_bytes)
        .run(state.comm, *state.exchange_mover, state.messages, state.stores[store].get(),
             store_over(bound, state.device).get(), state.error);
  }
  state.comm.agree(state.error.error());
}

}  // namespace slabflow
