#include "core/plan/arena.hpp"

#include "core/formula/kernel.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

constexpr Index alignment = 256;

/// First-fit offsets for buffers that come and go.
class Offsets {
 public:
  explicit Offsets(Index start) : start_(start), end_(start) {}

  Index take(Index bytes) {
    Index offset = start_;
    for (const auto& [begin, size] : taken_) {
      if (begin - offset >= bytes) break;
      offset = begin + size;
    }
    taken_[offset] = bytes;
    end_ = std::max(end_, offset + bytes);
    return offset;
  }
  void give_back(Index offset) { taken_.erase(offset); }
  Index end() const { return end_; }

 private:
  Index start_;
  Index end_;
  std::map<Index, Index> taken_;
};

bool in_backend(const Plan& plan, const Root& root) {
  return root.kind.is<Root::ToStore>() && root.record == no_node && plan.stores[root.store()].place == Place::backend;
}

Index workspace_of(const Graph& graph, const Task& task, const Coords& box, bool on_gpu) {
  const Node& node = graph[task.node];
  if (!task.is_computed() || task.fusion != none) return 0;
  if (node.kind.is<Node::Formula>()) return on_gpu ? 0 : formula::Kernel::workspace_bytes(task.program);
  const Index for_kept_border =
      formula::Kernel::workspace_bytes(formula::conversion(0, SLABFLOW_BOOL, SLABFLOW_FLOAT64));
  return std::max(node.invocation()->workspace_bytes(box, on_gpu), on_gpu ? 0 : for_kept_border);
}

/// What a CpuFallback takes for one call. The inputs of a pointwise or keyed operation arrive broadcast to the box.
Index fallback_of(const Graph& graph, const Node& node, const Coords& block) {
  if (!node.may_fall_back()) return 0;
  const Coords box = fallback_piece(node, block);
  const Invocation& invocation = *node.invocation();
  Index bytes = host_workspace_bytes(node, box);
  for (const Edge& edge : node.arrays) {
    const bool is_broadcast =
        invocation.prepared.signature.pattern == SLABFLOW_POINTWISE || node.has_pattern(SLABFLOW_KEYED);
    bytes += View::pitched_bytes(graph[edge.node].dtype, is_broadcast ? box : edge.access.needed_extents(box));
  }
  return bytes + (node.kind.is<Node::Reduce>()
                      ? View::pitched_bytes(SLABFLOW_INT64, {invocation.prepared.signature.state_words})
                      : View::pitched_bytes(node.dtype, box));
}

/// Buffers that last for a whole block: loads, states, and what collects the tiles of a result.
Index lay_out_lasting(const Graph& graph, const Plan& plan, Pass& pass) {
  Index end = 0;
  const auto take = [&](Index bytes) { return std::exchange(end, end + round_up(bytes, alignment)); };
  const std::vector<TaskExtents> extents = extents_for(graph, pass, pass.block);
  for (size_t i = 0; i < extents.size(); ++i) {
    Task& task = pass.tasks[i];
    if (task.is_computed() || task.borrows) continue;
    task.offset = take(View::pitched_bytes(graph[task.node].dtype, extents[i].room));
  }
  for (Root& root : pass.roots) {
    const Node& node = graph[root.node];
    if (root.kind.is<Root::ToReduce>()) {
      root.offset = take(node.invocation()->prepared.signature.state_words * Index{sizeof(Index)});
    } else if (!in_backend(plan, root) && pass.tasks[root.inputs[0].task].is_computed()) {
      root.offset =
          take(View::pitched_bytes(node.dtype, root.cell().empty() ? pass.block : extents[root.inputs[0].task].box));
    }
  }
  return end;
}

}  // namespace

std::vector<Index> column_offsets(const Node& reduce, const Coords& tile, bool on_gpu) {
  std::vector<Index> offsets{round_up(reduce.invocation()->workspace_bytes(tile, on_gpu), alignment)};
  for (int i = 0; i < std::ssize(reduce.kind.as<Node::Reduce>().results); ++i)
    offsets.push_back(offsets.back() + round_up(column_row_bytes(reduce, i) * tile.product(), alignment));
  return offsets;
}

Coords fallback_piece(const Node& node, const Coords& box) {
  constexpr Index most_elements = 1 << 21;
  if (!node.has_pattern(SLABFLOW_KEYED)) return box;
  Coords granule = box;
  for (int axis = 0; axis < box.size(); ++axis) granule[axis] = node.granule(axis);
  return intersection(Box::whole(contiguous_cell(box, granule, most_elements)), Box::whole(box)).shape();
}

Index host_workspace_bytes(const Node& node, const Coords& box) {
  return SLABFLOW_READ_SLACK + (node.kind.is<Node::Reduce>() ? column_offsets(node, box, false).back()
                                                             : node.invocation()->workspace_bytes(box, false));
}

void choose_buffers(const Graph& graph, const Plan& plan, Pass& pass) {
  for (Task& task : pass.tasks) {
    if (!task.origin.is<Task::FromStore>() && !task.import) continue;
    if (task.import.value_or(task.store() == none ? Place::scratch : plan.stores[task.store()].place) != Place::backend)
      continue;
    // Ghost cells may be written into a store only by a lane that is alone with it.
    const bool alone = (plan.resources.on_gpu || plan.most_lanes == 1) && pass.resident &&
                       std::ranges::count(pass.tasks, task.node, &Task::node) == 1;
    const bool has_margin = task.aligned && !task.import && graph[task.node].domain.same_as(pass.domain) &&
                            !plan.stores[task.store()].is_record();
    task.borrows = !task.ghosts || (alone && has_margin);
  }
  for (int i = 0; i < std::ssize(pass.roots); ++i) {
    if (pass.roots[i].kind.is<Root::ToReduce>()) continue;
    Task& task = pass.tasks[pass.roots[i].inputs[0].task];
    const bool bare = !task.ghosts && std::ranges::count(task.halo, 0) == task.halo.size();
    // A result that is carried from layer to layer must last for the whole block.
    const bool is_carried = graph[task.node].layered_axis() != nullptr;
    if (task.is_computed() && !task.in_registers && bare && task.target == none &&
        ((pass.roots[i].occasions & every_round) != 0 || is_carried))
      task.target = i;
  }
}

void lay_out_arena(const Graph& graph, const Plan& plan, Pass& pass) {
  const bool on_gpu = plan.resources.on_gpu;
  Offsets offsets(lay_out_lasting(graph, plan, pass));
  const std::vector<TaskExtents> extents = extents_for(graph, pass, pass.tile);
  std::vector<int> readers(pass.tasks.size());
  Index workspace = 0;
  Index fallback = 0;
  for (const Root& root : pass.roots) {
    for (const Task::Input& input : root.inputs) ++readers[input.task];
    if (!root.kind.is<Root::ToReduce>()) continue;
    workspace = std::max(workspace, column_offsets(graph[root.node], pass.tile, on_gpu).back());
    fallback = std::max(fallback, fallback_of(graph, graph[root.node], pass.tile));
  }
  for (const Task& task : pass.tasks) {
    for (const Task::Input& input : task.inputs) ++readers[input.task];
  }
  const auto has_buffer = [](const Task& task) {
    return task.is_computed() && !task.in_registers && task.target == none;
  };
  std::vector<Task::Input> being_read;
  for (size_t i = pass.tasks.size(); i-- > 0;) {
    Task& task = pass.tasks[i];
    if (has_buffer(task)) task.offset = offsets.take(View::pitched_bytes(graph[task.node].dtype, extents[i].room));
    workspace = std::max(workspace, workspace_of(graph, task, extents[i].box, on_gpu));
    if (task.is_computed()) fallback = std::max(fallback, fallback_of(graph, graph[task.node], extents[i].box));
    // One kernel reads the inputs of a whole fusion while it writes all the results.
    std::ranges::copy(task.inputs, std::back_inserter(being_read));
    if (!task.is_computed() || (task.fusion != none && pass.fusions[task.fusion].tasks.back() != static_cast<int>(i)))
      continue;
    for (const Task::Input& input : std::exchange(being_read, {})) {
      if (--readers[input.task] == 0 && has_buffer(pass.tasks[input.task]))
        offsets.give_back(pass.tasks[input.task].offset);
    }
  }
  pass.fallback_bytes = on_gpu ? fallback : 0;
  pass.workspace_offset = offsets.end();
  pass.arena_bytes = offsets.end() + round_up(workspace + SLABFLOW_READ_SLACK, alignment);
}

}  // namespace slabflow
