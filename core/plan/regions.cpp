#include "core/plan/regions.hpp"

namespace slabflow {

namespace {

/// What a task reads in one layer of its pass.
Task::Input in_layer(const Pass& pass, const Task::Input& input, Index layer) {
  return {input.task, input.access.layer(layer, pass.layer_thickness)};
}

}  // namespace

std::vector<TaskRegion> regions_for(const Graph& graph, const Pass& pass, const Box& block, Occasions due,
                                    Index layer) {
  std::vector<TaskRegion> regions(pass.tasks.size());
  const auto request = [&](const Task::Input& input, const Box& result) {
    if (!input.access.is_used_by(result)) return;
    TaskRegion& region = regions[input.task];
    const Box needed = input.access.needed(result);
    region.room = region.needed ? hull(region.room, needed) : needed;
    region.needed = true;
  };
  for (const Root& root : pass.roots) {
    if ((root.occasions & due) == 0) continue;
    for (const Task::Input& input : root.inputs) request(input, root.box_in(block));
  }
  for (size_t i = 0; i < regions.size(); ++i) {
    TaskRegion& region = regions[i];
    if (!region.needed) continue;
    const Task& task = pass.tasks[i];
    const Node& node = graph[task.node];
    region.box = region.room;
    for (int axis = 0; axis < node.domain.axes(); ++axis) {
      if (task.periodic[axis]) continue;
      const Index length = node.domain.shape[axis];
      const Index edge = task.is_computed() ? node.granule(axis) : 1;
      region.box.lo[axis] = std::clamp<Index>(round_down(region.room.lo[axis], edge), 0, length);
      region.box.hi[axis] = std::clamp<Index>(round_up(region.room.hi[axis], edge), 0, length);
    }
    region.room = task.ghosts ? hull(region.room, region.box) : region.box;
    if (region.box.empty()) continue;
    for (const Task::Input& input : task.inputs) {
      if (layer == none || pass.layers == 1) {
        request(input, region.box);
      } else {
        request(in_layer(pass, input, layer), region.box);
      }
    }
  }
  return regions;
}

std::vector<TaskExtents> extents_for(const Graph& graph, const Pass& pass, const Coords& block, bool all_layers) {
  std::vector<TaskExtents> extents;
  extents.reserve(pass.tasks.size());
  for (const Task& task : pass.tasks) extents.push_back({{}, Coords::filled(graph[task.node].domain.axes(), 0)});
  // Boxes of one task are nested, since reach is symmetric, so the largest extent covers them all. The exception is a
  // box that the array has clipped at both ends, beyond which a smaller one's ghost cells may still stand out.
  std::vector<std::array<Index, max_axes>> widest_reach(pass.tasks.size());
  const auto request = [&](const Task::Input& input, const Coords& result) {
    Coords& room = extents[input.task].room;
    const Coords needed = input.access.needed_extents(result);
    for (int axis = 0; axis < room.size(); ++axis) {
      room[axis] = std::max(room[axis], needed[axis]);
      Index& reach = widest_reach[input.task].at(axis);
      if (input.access.local) reach = std::max(reach, input.access.axes[axis].high);
    }
  };
  for (const Root& root : pass.roots) {
    Coords own = block;
    for (int axis = 0; axis < root.cell().size(); ++axis) own[axis] = ceil_div(block[axis], root.cell()[axis]);
    for (const Task::Input& input : root.inputs) request(input, own);
  }
  for (size_t i = 0; i < extents.size(); ++i) {
    const Task& task = pass.tasks[i];
    const Node& node = graph[task.node];
    auto& [box, room] = extents[i];
    box = room;
    for (int axis = 0; axis < box.size(); ++axis) {
      const bool on_tiles = !task.is_computed() || (task.aligned && task.halo[axis] == 0);
      room[axis] += on_tiles ? 0 : 2 * (node.granule(axis) - 1);
      box[axis] = task.periodic[axis] ? room[axis] : std::min(room[axis], node.domain.shape[axis]);
      if (box[axis] == node.domain.shape[axis])
        room[axis] = std::max(room[axis], box[axis] + 2 * widest_reach[i].at(axis));
    }
    if (!task.ghosts) room = box;
    for (const Task::Input& input : task.inputs)
      request(all_layers || pass.layers == 1 ? input : in_layer(pass, input, 0), box);
  }
  return extents;
}

Index column_row_bytes(const Node& reduce, int number) {
  const Prepared& prepared = reduce.invocation()->prepared;
  if (prepared.unstable.roles[number] != SLABFLOW_COLUMN) return 0;
  const Array& column = prepared.results[number].array;
  return bytes_of(column.dtype) * element_count(column.shape + 1, column.ndim - 1);
}

}  // namespace slabflow
