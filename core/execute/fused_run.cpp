#include "core/execute/fused_run.hpp"

namespace slabflow {
namespace {

View input_of(const Pass& pass, const Fusion& fusion, const Task::Input& input, const TileMemory& memory) {
  if (!memory.regions[input.task].needed) return {};
  if (input.access.local) return memory.tasks[input.task];
  std::optional<Box> box;
  for (const int reader : fusion.tasks) {
    const TaskRegion& region = memory.regions[reader];
    if (region.needed && std::ranges::count(pass.tasks[reader].inputs, input.task, &Task::Input::task) > 0)
      box = hull(box.value_or(region.box), region.box);
  }
  return box ? seen_from(*box, memory.tasks[input.task], input.access) : View{};
}

}  // namespace

void run_fusion(const BoundPass& bound, size_t index, const ThreadResources& at, const TileMemory& memory) {
  const Pass& pass = bound.pass;
  const Fusion& fusion = pass.fusions[index];
  std::vector<View> inputs;
  inputs.reserve(fusion.inputs.size() + fusion.outputs.size());
  for (const Task::Input& input : fusion.inputs) inputs.push_back(input_of(pass, fusion, input, memory));
  inputs.resize(inputs.size() + fusion.outputs.size());
  const auto launch = [&](const std::vector<View>& operands) {
    bound.fusions[index].kernel->run(operands, bound.fusions[index].uniforms, bound.scalars,
                                     at.device.multiprocessors(),
                                     [&](const slabflow_launch& kernel) { at.queue.launch(kernel); });
  };
  std::vector<View> together = inputs;
  size_t place = fusion.inputs.size();
  for (const Fusion::Output& output : fusion.outputs) {
    const size_t own = place++;
    if (output.task != none) {
      if (memory.regions[output.task].needed) together[own] = memory.tasks[output.task];
      continue;
    }
    const Root& root = pass.roots[output.root];
    if (pass.tasks[root.inputs[0].task].target == output.root) continue;
    bound.roots[output.root].for_each_left(memory.tile, [&](const Box& left) {
      const View view =
          root.kind.is<Root::ToReduce>()
              ? View{reinterpret_cast<std::byte*>(bound.state_of(output.root, memory.arena)), SLABFLOW_INT64, left, {}}
              : memory.targets[output.root].at(left);
      if (left == memory.tile) {
        together[own] = view;
      } else {
        // An earlier run has done the rest of the tile for this root.
        std::vector<View> alone = inputs;
        alone[own] = view;
        launch(alone);
      }
    });
  }
  launch(together);
}

}  // namespace slabflow
