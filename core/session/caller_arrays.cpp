#include "core/session/caller_arrays.hpp"

#include "core/device/cuda.hpp"
#include "core/graph/annotations.hpp"

namespace slabflow {
namespace {

void send(const PassContext& run, NodeId id, const std::function<std::optional<Box>(int)>& wanted, Store* to) {
  const int store = run.plan.store_of.at(id);
  Redistribution what{run.graph[id].dtype, run.graph[id].domain.shape, {}, wanted};
  what.held = [&](int rank) { return run.plan.stores[store].split.parts(rank); };
  Exchange(what, run.rank.comm.rank(), run.rank.comm.size(), run.plan.staging_bytes)
      .run(run.rank, run.buffers, run.held.stores[store].get(), to);
}

KeptArray whole_of(const PassContext& run, NodeId id, bool on_device) {
  const Node& node = run.graph[id];
  const Box whole = Box::whole(node.domain.shape);
  KeptArray kept{nullptr, {}, on_device, with_found_coordinates(run.graph, run.held.found, node.annotation)};
  Device& device = run.rank.device;
  // Where the store is what the caller wants, it changes hands without a copy.
  std::unique_ptr<Store>& store = run.held.stores[run.plan.store_of.at(id)];
  const View* held = store && on_device == device.is_gpu() ? store->in_backend() : nullptr;
  if (run.rank.comm.size() == 1 && held != nullptr && held->box == whole && held->is_dense() &&
      !node.domain.is_open() && std::ranges::count(run.graph.delivered, id, &NamedNode::node) == 1) {
    kept.view = View::dense(held->data, node.dtype, whole);
    kept.memory = std::move(store);
    return kept;
  }
  run.rank.comm.together([&] {
    const Index bytes = whole.volume() * bytes_of(node.dtype);
    Memory memory = on_device == device.is_gpu() ? device.allocate(bytes) : device.allocate_host(bytes);
    kept.view = View::dense(memory.get(), node.dtype, whole);
    kept.memory = std::move(memory);
  });
  send(
      run, id, [&](int /*rank*/) { return whole; },
      CallerArray{whole.shape(), {}, kept.view, on_device}.store(device).get());
  return kept;
}

}  // namespace

void follow_device_memory(const CallerArrays& arrays, MachineOptions& wishes) {
  for (const auto& entry : arrays) {
    if (!entry.second.on_device) continue;
    const Location where{fmt::format("the bound array '{}'", entry.first)};
    if (wishes.backend == Backend::cpu) refuse(where, "it is in device memory, which the back end cpu cannot use");
    const int gpu = at_location(where, [&] { return gpu_holding(entry.second.own.data); });
    if (wishes.gpu.value_or(gpu) != gpu) refuse(where, "it is on GPU {}, but another is on GPU {}", gpu, *wishes.gpu);
    wishes.gpu = gpu;
  }
}

void check_outputs(const Graph& graph, const CallerArrays& outputs, bool lengths_are_known) {
  for (const auto& [name, id] : graph.delivered) {
    if (!outputs.contains(name)) continue;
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

std::map<std::string, KeptArray> deliver_outputs(const PassContext& run, const CallerArrays& outputs, bool on_device) {
  std::map<std::string, KeptArray> kept;
  for (const auto& [name, id] : run.graph.delivered) {
    if (const auto bound = outputs.find(name); bound != outputs.end()) {
      send(
          run, id, [&](int rank) { return bound->second.boxes[rank]; }, bound->second.store(run.rank.device).get());
    } else {
      kept[name] = whole_of(run, id, on_device && run.rank.device.is_gpu());
    }
  }
  if (!run.graph.delivered.empty()) run.rank.agree();
  return kept;
}

}  // namespace slabflow
