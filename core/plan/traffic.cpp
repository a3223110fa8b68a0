#include "core/plan/traffic.hpp"

#include <numbers>

#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

// Costs count in the time that decoding one byte of gzip takes, which a core does at about 0.8 GB/s.
constexpr double plain_byte_cost = 0.1;
constexpr double file_opening_cost = 64 << 10;
/// Of a byte that is written to each Place and read back.
constexpr std::array keeping_cost{0.2, 0.3, 1.0};
constexpr Index most_samples = 32;

double bytes_in(const Node& node) { return elements_in(node.domain.shape) * static_cast<double>(bytes_of(node.dtype)); }

/// Boxes of a source that are fetched whole, and of which a rank holds the last few: chunks, or the files of a stack.
struct Cells {
  Coords shape;
  Index held = 0;
  int decoders = 1;

  /// How many of them this box of the input touches.
  double under(const Node& input, const Box& box) const {
    const Box inside = intersection(box, Box::whole(input.domain.shape));
    if (inside.empty()) return 0;
    const Region region = input.kind.as<Node::FileInput>().selection.region(inside);
    double count = 1;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Index last = region.start[axis] + (region.count[axis] - 1) * region.step[axis];
      count *=
          static_cast<double>(std::min(last / shape[axis] - region.start[axis] / shape[axis] + 1, region.count[axis]));
    }
    return count;
  }
  double under_all(const Node& input) const { return under(input, Box::whole(input.domain.shape)); }
};

std::optional<Cells> chunks_of(const Graph& graph, const Plan& plan, const Node& input) {
  const SourceInfo& info = input.source()->info();
  for (const auto& [id, allowance] : plan.readers) {
    if (graph[id].source() == input.source() && info.chunk_bytes > 0)
      return Cells{info.chunk, allowance.chunks, allowance.decoders};
  }
  return std::nullopt;
}

std::optional<Cells> files_of(const Node& input) {
  const SourceInfo& info = input.source()->info();
  if (info.frames.empty()) return std::nullopt;
  return Cells{info.frame_shape, most_open_files};
}

/// A part in the middle of the array, which has neighbours on all sides.
Box typical_part(const Pass& pass) {
  return pass.split.middle_part().value_or(pass.split.part(0).value_or(Box::whole(pass.domain.shape)));
}

/// How many cells a box of this shape touches for a task, on average over a part.
double cells_under(const Graph& graph, const Pass& pass, size_t task, const Cells& cells, const Box& part,
                   const Coords& unit) {
  const BoxGrid grid(part, unit);
  const Index samples = std::min(grid.size(), most_samples);
  double sum = 0;
  for (Index i = 0; i < samples; ++i) {
    // Steps of the golden ratio fall in with no period of the grid.
    const double place = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1.0);
    const Box box = grid[samples == grid.size() ? i : static_cast<Index>(place * static_cast<double>(grid.size()))];
    const TaskRegion region = regions_for(graph, pass, box)[task];
    sum += region.needed ? cells.under(graph[pass.tasks[task].node], region.box) : 0;
  }
  return sum / static_cast<double>(samples);
}

/// By how much decoding slows down because lanes wait for the same chunks, or have too few blocks to share.
double waiting_factor(const Graph& graph, const Pass& pass, size_t task, const Cells& chunks) {
  // A lane that needs few chunks soon moves on to others.
  constexpr double few = 4;
  if (pass.domain.shape.product() == 0) return 1;
  const Box part = typical_part(pass);
  const double each = cells_under(graph, pass, task, chunks, part, pass.block);
  if (each <= few) return 1;
  const double groups = cells_under(graph, pass, task, chunks, part, part.shape()) / each;
  const double blocks_in_group = static_cast<double>(BoxGrid(part, pass.block).size()) / groups;
  const auto decoders = static_cast<double>(chunks.decoders);
  return decoders / std::clamp(std::min(groups, pass.lanes / blocks_in_group), 1.0, decoders);
}

/// How often all ranks together fetch a cell for this task.
double fetches(const Graph& graph, const Pass& pass, size_t task, const Cells& cells) {
  const Box whole = Box::whole(pass.domain.shape);
  if (whole.empty()) return 0;
  const Box part = typical_part(pass);
  const auto mean_under = [&](const Coords& unit) { return cells_under(graph, pass, task, cells, part, unit); };
  // Blocks run in C order. A sweep along an axis fetches each cell once if one layer of it is held until the next.
  Coords sweep = pass.block;
  double each = mean_under(sweep);
  for (int axis = sweep.size() - 1; axis >= 0 && each <= static_cast<double>(cells.held); --axis) {
    sweep[axis] = part.extent(axis);
    each = mean_under(sweep);
  }
  return each * static_cast<double>(BoxGrid(part, sweep).size()) * elements_in(whole.shape()) /
         elements_in(part.shape());
}

struct Reading {
  double bytes = 0;
  double cost = 0;
  double decoded = 0;
};

/// `count` gives how often the cells of some kind are fetched. `plain_bytes` holds for an input that is not decoded.
template <class Count>
Reading reading_of(const Graph& graph, const Plan& plan, const Node& input, double plain_bytes, Count&& count) {
  Reading reading{plain_bytes, plain_bytes * plain_byte_cost};
  if (const std::optional<Cells> chunks = chunks_of(graph, plan, input))
    reading.cost = reading.decoded = reading.bytes =
        count(*chunks) * static_cast<double>(input.source()->info().chunk_bytes);
  if (const std::optional<Cells> files = files_of(input)) reading.cost += count(*files) * file_opening_cost;
  return reading;
}

/// Adds what the pass reads, by input.
void add_readings(const Graph& graph, const Plan& plan, const Pass& pass, std::map<NodeId, Reading>& readings) {
  const std::vector<TaskExtents> extents = extents_for(graph, pass, pass.block, true);
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    if (!pass.tasks[i].origin.is<Task::FromFile>()) continue;
    const Node& input = graph[pass.tasks[i].node];
    // A piece of a result that is put together is read by only some of the blocks, and a broadcast one by all.
    Box readers = Box::whole(pass.domain.shape);
    for (const Task& task : pass.tasks) {
      for (const Task::Input& read : task.inputs) {
        if (task.aligned && read.task == static_cast<int>(i)) readers = read.access.support.value_or(readers);
      }
    }
    const double blocks =
        elements_in(readers.shape()) /
        std::max(elements_in(intersection(Box::whole(readers.shape()), Box::whole(pass.block)).shape()), 1.0);
    const double plain_bytes = blocks * elements_in(extents[i].box) * static_cast<double>(bytes_of(input.dtype));
    const Reading own =
        reading_of(graph, plan, input, plain_bytes, [&](const Cells& cells) { return fetches(graph, pass, i, cells); });
    readings[pass.tasks[i].node].bytes += own.bytes;
    readings[pass.tasks[i].node].cost += own.cost;
    readings[pass.tasks[i].node].decoded += own.decoded;
    if (own.decoded > 0)
      readings[pass.tasks[i].node].cost +=
          own.decoded * (waiting_factor(graph, pass, i, *chunks_of(graph, plan, input)) - 1);
  }
}

std::map<NodeId, Reading> readings_of(const Graph& graph, const Plan& plan) {
  std::map<NodeId, Reading> readings;
  for (const Pass& pass : plan.passes) add_readings(graph, plan, pass, readings);
  return readings;
}

/// The bytes that all ranks fetch for a task from the parts of a kept array: from other ranks, and in all.
std::pair<double, double> bytes_fetched(const Graph& graph, const Plan& plan, const Pass& pass, size_t index) {
  const Task& task = pass.tasks[index];
  const Index samples = std::min<Index>(plan.resources.ranks, most_samples);
  double foreign = 0;
  double all = 0;
  for (Index i = 0; i < samples; ++i) {
    const double place = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1.0);
    const auto rank =
        static_cast<int>(samples == plan.resources.ranks ? static_cast<double>(i) : place * plan.resources.ranks);
    const std::optional<Box> part = pass.split.part(rank);
    const TaskRegion region = part ? regions_for(graph, pass, *part)[index] : TaskRegion{};
    if (!region.needed) continue;
    const std::optional<Box> own = task.store() == none ? std::nullopt : plan.stores[task.store()].split.part(rank);
    all += elements_in(region.box.shape());
    foreign += elements_in(region.box.shape()) - (own ? elements_in(intersection(*own, region.box).shape()) : 0);
  }
  const double scale =
      static_cast<double>(bytes_of(graph[task.node].dtype)) * plan.resources.ranks / static_cast<double>(samples);
  return {plan.resources.ranks > 1 ? foreign * scale : 0, all * scale};
}

}  // namespace

double operations_of(const Graph& graph, const Node& node, size_t instructions) {
  double count = static_cast<double>(instructions);
  for (const Edge& edge : node.arrays) {
    double read = 1;
    for (const AxisAccess& along : edge.access.axes)
      read *= static_cast<double>(std::max<Index>(along.count() / along.divisor, 1));
    // Large windows are mostly separable, and the small ones that are not are cheap for each tap.
    const int axes = std::max(graph[edge.node].domain.axes(), 1);
    count += edge.access.local ? axes * std::pow(read, 1.0 / axes) : 4 * read / static_cast<double>(node.arrays.size());
  }
  return count;
}

Traffic traffic_of(const Graph& graph, const Plan& plan, const Pass& pass) {
  std::map<NodeId, Reading> readings;
  add_readings(graph, plan, pass, readings);
  Traffic traffic;
  for (const auto& [id, reading] : readings) {
    traffic.read += reading.bytes;
    traffic.decoded += reading.decoded;
    traffic.decoding += reading.decoded > 0 ? reading.cost * graph[id].source()->info().decoding_cost : 0;
  }
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    const Task& task = pass.tasks[i];
    if (!task.import && task.store() == none) continue;
    const auto [foreign, all] = bytes_fetched(graph, plan, pass, i);
    traffic.exchanged += foreign;
    if (task.import.value_or(task.store() == none ? Place::host : plan.stores[task.store()].place) == Place::scratch)
      traffic.spilled += task.import ? all : foreign;
  }
  for (const Root& root : pass.roots) {
    if (root.kind.is<Root::ToFile>()) traffic.written += bytes_in(graph[root.node]);
    if (root.store() != none && plan.stores[root.store()].place == Place::scratch)
      traffic.spilled += bytes_in(graph[root.node]);
  }
  return traffic;
}

double traffic_cost(const Graph& graph, const Plan& plan) {
  double cost = 0;
  for (const auto& [id, reading] : readings_of(graph, plan)) cost += reading.cost;
  for (const StorePlan& store : plan.stores)
    cost += bytes_in(graph[store.node]) * keeping_cost.at(static_cast<size_t>(store.place));
  return cost;
}

std::vector<NodeId> inputs_read_repeatedly(const Graph& graph, const Plan& plan) {
  std::vector<NodeId> inputs;
  for (const auto& [id, reading] : readings_of(graph, plan)) {
    const Node& input = graph[id];
    if (!chunks_of(graph, plan, input) && !files_of(input)) continue;
    const Reading once =
        reading_of(graph, plan, input, bytes_in(input), [&](const Cells& cells) { return cells.under_all(input); });
    if (reading.cost > 1.5 * once.cost) inputs.push_back(id);
  }
  return inputs;
}

}  // namespace slabflow
