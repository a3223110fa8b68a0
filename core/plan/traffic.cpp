#include "core/plan/traffic.hpp"

#include <numbers>

#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

constexpr double plain_byte_cost = 0.1;
constexpr double file_opening_cost = 64 << 10;
/// Of a byte that is written to each Place and read back.
constexpr std::array keeping_cost{0.2, 0.3, 1.0};
constexpr Index most_samples = 32;

double volume_of(const Coords& extents) {
  double volume = 1;
  for (const Index extent : extents) volume *= static_cast<double>(extent);
  return volume;
}

double bytes_in(const Node& node) { return volume_of(node.domain.shape) * static_cast<double>(bytes_of(node.dtype)); }

/// Boxes of a source that are fetched whole, and of which a rank holds the last few: chunks, or the files of a stack.
struct Cells {
  Coords shape;
  Index held = 0;

  /// How many of them this box of the input touches.
  double under(const Node& input, const Box& box) const {
    const Box inside = intersection(box, Box::whole(input.domain.shape));
    if (inside.empty()) return 0;
    const Region region = input.selection.region(inside);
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
  const SourceInfo& info = input.source->info();
  for (const auto& [id, allowance] : plan.readers) {
    if (graph[id].source == input.source && info.chunk_bytes > 0) return Cells{info.chunk, allowance.chunks};
  }
  return std::nullopt;
}

std::optional<Cells> files_of(const Node& input) {
  const SourceInfo& info = input.source->info();
  if (info.frames.empty()) return std::nullopt;
  Cells files{info.shape, most_open_files};
  files.shape[0] = 1;
  return files;
}

/// How often all ranks together fetch a cell for this task.
double fetches(const Graph& graph, const Pass& pass, size_t task, const Cells& cells) {
  const Box whole = Box::whole(pass.domain.shape);
  if (whole.empty()) return 0;
  const Box part =
      pass.split.part(static_cast<int>(pass.split.grid().product() / 2)).value_or(pass.split.part(0).value_or(whole));
  const auto mean_under = [&](const Coords& unit) {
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
  };
  // Blocks run in C order. A sweep along an axis fetches each cell once if one layer of it is held until the next.
  Coords sweep = pass.block;
  double each = mean_under(sweep);
  for (int axis = sweep.size() - 1; axis >= 0 && each <= static_cast<double>(cells.held); --axis) {
    sweep[axis] = part.extent(axis);
    each = mean_under(sweep);
  }
  return each * static_cast<double>(BoxGrid(part, sweep).size()) * volume_of(whole.shape()) / volume_of(part.shape());
}

struct Reading {
  double bytes = 0;
  double cost = 0;
};

/// `count` gives how often the cells of some kind are fetched. `plain_bytes` holds for an input that is not decoded.
template <class Count>
Reading reading_of(const Graph& graph, const Plan& plan, const Node& input, double plain_bytes, Count&& count) {
  Reading reading{plain_bytes, plain_bytes * plain_byte_cost};
  if (const std::optional<Cells> chunks = chunks_of(graph, plan, input))
    reading.cost = reading.bytes = count(*chunks) * static_cast<double>(input.source->info().chunk_bytes);
  if (const std::optional<Cells> files = files_of(input)) reading.cost += count(*files) * file_opening_cost;
  return reading;
}

/// Adds what the pass reads, by input.
void add_readings(const Graph& graph, const Plan& plan, const Pass& pass, std::map<NodeId, Reading>& readings) {
  const std::vector<TaskExtents> extents = extents_for(graph, pass, pass.block);
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    if (pass.tasks[i].origin != Task::Origin::file) continue;
    const Node& input = graph[pass.tasks[i].node];
    // A piece of a result that is put together is read by only some of the blocks, and a broadcast one by all.
    Box readers = Box::whole(pass.domain.shape);
    for (const Task& task : pass.tasks) {
      for (const Task::Input& read : task.inputs) {
        if (task.aligned && read.task == static_cast<int>(i)) readers = read.access.support.value_or(readers);
      }
    }
    const double blocks =
        volume_of(readers.shape()) /
        std::max(volume_of(intersection(Box::whole(readers.shape()), Box::whole(pass.block)).shape()), 1.0);
    const double plain_bytes = blocks * volume_of(extents[i].box) * static_cast<double>(bytes_of(input.dtype));
    const Reading own =
        reading_of(graph, plan, input, plain_bytes, [&](const Cells& cells) { return fetches(graph, pass, i, cells); });
    readings[pass.tasks[i].node].bytes += own.bytes;
    readings[pass.tasks[i].node].cost += own.cost;
  }
}

std::map<NodeId, Reading> readings_of(const Graph& graph, const Plan& plan) {
  std::map<NodeId, Reading> readings;
  for (const Pass& pass : plan.passes) add_readings(graph, plan, pass, readings);
  return readings;
}

}  // namespace

double bytes_read_in(const Graph& graph, const Plan& plan, const Pass& pass) {
  std::map<NodeId, Reading> readings;
  add_readings(graph, plan, pass, readings);
  double bytes = 0;
  for (const auto& [id, reading] : readings) bytes += reading.bytes;
  return bytes;
}

double bytes_written_in(const Graph& graph, const Pass& pass) {
  double bytes = 0;
  for (const Root& root : pass.roots) bytes += root.kind == Root::Kind::output ? bytes_in(graph[root.node]) : 0;
  return bytes;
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
