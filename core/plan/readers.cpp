// Gives the inputs that are decoded in chunks their share of the memory.
#include "core/plan/phases.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

/// What the cache spends on knowing of a chunk.
constexpr Index slot_overhead = 256;

Index bytes_for(const SourceInfo& info, const ReadAllowance& allowance) {
  return allowance.decoders * info.decoder_bytes + allowance.chunks * (info.chunk_bytes + slot_overhead);
}

/// The most chunks that a box of an input with these extents can touch.
Index chunks_under(const Node& input, const Coords& extents) {
  const SourceInfo& info = input.source()->info();
  const Coords spans = input.kind.as<Node::FileInput>().selection.access.needed_extents(extents);
  Index count = 1;
  for (int axis = 0; axis < spans.size(); ++axis)
    count *= std::min(ceil_div(spans[axis] - 1, info.chunk[axis]) + 1, ceil_div(info.shape[axis], info.chunk[axis]));
  return count;
}

/// Whether no two blocks of the pass read the same chunk.
bool blocks_are_whole_chunks(const Node& input, const Task& task, const Pass& pass) {
  const Coords& chunk = input.source()->info().chunk;
  for (int axis = 0; task.aligned && axis < chunk.size(); ++axis) {
    const AxisAccess& along = input.kind.as<Node::FileInput>().selection.access.axes[axis];
    if (along.from < 0 || pass.block[along.from] >= pass.domain.shape[along.from]) continue;
    if (along.scale != 1 || along.low % chunk[axis] != 0 || task.halo[along.from] != 0 ||
        pass.block[along.from] % chunk[axis] != 0 || pass.preferred_granule[along.from] % chunk[axis] != 0)
      return false;
  }
  return task.aligned;
}

/// Blocks run in C order, so a chunk is last needed by the layer of blocks after the one that first needs it.
Index chunks_in_use(const Graph& graph, const Pass& pass, size_t task) {
  const Node& input = graph[pass.tasks[task].node];
  if (pass.domain.axes() == 0 || pass.domain.shape.product() == 0) return 1;
  if (pass.layers > 1 && pass.block.product() >= pass.domain.shape.product() / pass.domain.shape[0])
    return 2 * Index{pass.lanes} * chunks_under(input, extents_for(graph, pass, pass.block)[task].box);
  if (blocks_are_whole_chunks(input, pass.tasks[task], pass)) return 2 * Index{pass.lanes} - 1;
  Coords layers = pass.table == no_node ? pass.split.largest_part() : pass.domain.shape;
  const Index blocks_in_layer = BoxGrid(Box::whole(layers).with_range(0, 0, 1), pass.block).size();
  layers[0] = std::min(layers[0], pass.block[0] * (1 + ceil_div(2 * Index{pass.lanes}, blocks_in_layer)));
  return chunks_under(input, extents_for(graph, pass, layers, true)[task].box);
}

}  // namespace

Index allow_readers(const Graph& graph, Index bytes, Plan& plan) {
  std::set<const Source*> seen;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Source* source = graph[id].source();
    if (source != nullptr && source->info().chunk_bytes + source->info().decoder_bytes > 0 &&
        seen.insert(source).second)
      plan.readers[id] = {};
  }
  Index total = 0;
  for (auto& [id, allowance] : plan.readers) {
    const SourceInfo& info = graph[id].source()->info();
    const Index share = bytes / std::ssize(plan.readers);
    if (info.chunk_bytes > 0) {
      const Index all = std::max<Index>(BoxGrid(Box::whole(info.shape), info.chunk).size(), 1);
      allowance.decoders =
          static_cast<int>(std::clamp<Index>(share / bytes_for(info, {}), 1, std::min<Index>(plan.most_lanes, all)));
      allowance.chunks =
          std::clamp<Index>((share - allowance.decoders * info.decoder_bytes) / bytes_for(info, {0, 1}), 1, all);
    }
    total += bytes_for(info, allowance);
  }
  return total;
}

Index trim_readers(const Graph& graph, Plan& plan) {
  Index total = 0;
  for (auto& [id, allowance] : plan.readers) {
    Index most = 1;
    for (const Pass& pass : plan.passes) {
      Index chunks = 0;
      for (size_t i = 0; i < pass.tasks.size(); ++i) {
        if (pass.tasks[i].origin.is<Task::FromFile>() && graph[pass.tasks[i].node].source() == graph[id].source())
          chunks += chunks_in_use(graph, pass, i);
      }
      most = std::max(most, chunks);
    }
    allowance.chunks = std::min(allowance.chunks, most);
    total += bytes_for(graph[id].source()->info(), allowance);
  }
  return total;
}

}  // namespace slabflow
