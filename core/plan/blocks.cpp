// Chooses the shape of blocks and tiles: as small as caches and overlap like, as large as halos and files need.
#include "core/plan/arena.hpp"
#include "core/plan/phases.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

/// Kernels index a block with 32 bits.
constexpr Index most_block_elements = Index{1} << 30;
constexpr Index least_shared_elements = 1 << 15;
constexpr Index gpu_block_bytes = 64 << 20;
constexpr Index cpu_block_bytes = 4 << 20;
constexpr Index cpu_tile_bytes = 384 << 10;

// Costs are counted in bytes moved.
constexpr double file_run_cost = 32 << 10;
constexpr double row_cost = 256;
constexpr double block_cost = 16 << 10;
constexpr double keyed_slice_cost = 128 << 10;

double volume_of(const Coords& extents) {
  double volume = 1;
  for (const Index extent : extents) volume *= static_cast<double>(std::max<Index>(extent, 1));
  return volume;
}

bool is_indexable(const std::vector<TaskExtents>& tasks) {
  return std::ranges::all_of(tasks, [](const TaskExtents& extents) {
    return volume_of(extents.room) <= static_cast<double>(most_block_elements);
  });
}

/// The contiguous stretches that a box makes in an array.
double runs_of(const Coords& extents, const Coords& shape) {
  int axis = extents.size() - 1;
  while (axis > 0 && extents[axis] >= shape[axis]) --axis;
  return volume_of(Coords(std::span(extents.data(), std::max(axis, 0))));
}

/// The slices of a box that a reduction with keyed state keeps apart. It emits rows for each, however little of it the
/// box holds.
double keyed_slices_of(const Node& reduce, const Coords& extents) {
  if (!reduce.has_pattern(SLABFLOW_KEYED) || reduce.invocation()->prepared.accesses.empty()) return 0;
  double slices = 1;
  for (int axis = 0; axis < extents.size(); ++axis) {
    if (reduce.invocation()->prepared.accesses[0].axes[axis].follows >= 0) slices *= static_cast<double>(extents[axis]);
  }
  return slices;
}

const AxisAccess* layered_axis_of(const Graph& graph, const Pass& pass) {
  for (const Task& task : pass.tasks) {
    if (const AxisAccess* axis = task.is_computed() ? graph[task.node].layered_axis() : nullptr) return axis;
  }
  return nullptr;
}

class BlockChooser {
 public:
  /// Blocks have one index along `thin_axis`, if that is one.
  BlockChooser(const Graph& graph, const Plan& plan, Pass& pass, int thin_axis = none)
      : graph_(graph), plan_(plan), pass_(pass) {
    Coords part = pass.table == no_node ? pass.portion : pass.domain.shape;
    for (int axis = 0; axis < part.size(); ++axis) part[axis] = std::max<Index>(part[axis], 1);
    share_ = part;
    if (thin_axis != none) part[thin_axis] = 1;
    blocks_ = halvings(part, pass.granule, pass.preferred_granule, true);
  }

  /// Gives the speed of the choice, in elements for a unit of cost, or 0 if nothing fits.
  double run(PlaceBytes room) {
    const bool on_gpu = plan_.resources.on_gpu;
    const Candidate* best = nullptr;
    double best_speed = 0;
    for (int lanes = on_gpu && pass_.resident ? 1 : plan_.most_lanes; lanes >= 1; lanes /= 2) {
      const Candidate* block = choose_block(at(room, Place::backend) / lanes, at(room, Place::host) / lanes, lanes);
      if (block == nullptr) continue;
      const double count = std::ceil(volume_of(share_) / volume_of(block->shape));
      const double busy = std::min<double>(lanes, count);
      if (busy / block->cost <= best_speed) continue;
      best = block;
      best_speed = busy / block->cost;
      pass_.lanes = static_cast<int>(busy);
    }
    if (best == nullptr) return 0;
    const Coords tile = on_gpu ? best->shape : choose_tile(best->shape);
    pass_.block = best->shape;
    pass_.tile = tile;
    lay_out_arena(graph_, plan_, pass_);
    return best_speed;
  }

 private:
  struct Candidate {
    Coords shape;
    double cost;  ///< for each element
    Index bytes;
    Index fallback_bytes;
    bool indexable;
  };

  /// What reading this box of an input costs: chunks are decoded whole.
  static double read_cost(const Node& node, const Task& task, const Coords& box) {
    const SourceInfo& info = node.source()->info();
    Coords touched;
    for (int axis = 0; axis < info.shape.size(); ++axis) {
      const AxisAccess& access = node.kind.as<Node::FileInput>().selection.access.axes[axis];
      const Index halo = access.from >= 0 && task.aligned ? task.halo[access.from] : 0;
      const Index core = std::max<Index>(access.from < 0 ? 1 : box[access.from] - 2 * halo, 1) * access.scale;
      const bool whole = access.from >= 0 && box[access.from] == node.domain.shape[access.from];
      touched.push_back(whole ? box[access.from] * access.scale
                              : round_up(core, info.chunk[axis]) + 2 * round_up(halo, info.chunk[axis]));
    }
    const double runs = info.chunk.product() > 1 ? 0 : runs_of(touched, info.shape);
    return volume_of(touched) * static_cast<double>(bytes_of(node.dtype)) + runs * file_run_cost;
  }

  double cost_of(const Coords& shape, bool with_files) const {
    const std::vector<TaskExtents> extents = extents_for(graph_, pass_, shape);
    const double compute_weight = plan_.resources.on_gpu && !pass_.resident ? 0.05 : 1;
    double cost = block_cost;
    for (size_t i = 0; i < extents.size(); ++i) {
      const Task& task = pass_.tasks[i];
      const Node& node = graph_[task.node];
      const Coords& box = extents[i].box;
      const double row_length = box.empty() ? 1 : static_cast<double>(std::max<Index>(box.back(), 1));
      const double in_memory = volume_of(box) * (static_cast<double>(bytes_of(node.dtype)) + row_cost / row_length);
      cost += task.is_computed() ? in_memory * compute_weight : in_memory;
      if (!with_files) continue;
      if (task.origin.is<Task::FromFile>()) cost += read_cost(node, task, box);
      if (is_in_scratch(task.store())) cost += runs_of(box, node.domain.shape) * file_run_cost;
    }
    for (const Root& root : pass_.roots) {
      if (root.kind.is<Root::ToReduce>()) cost += keyed_slices_of(graph_[root.node], shape) * keyed_slice_cost;
      if (!with_files || (!root.kind.is<Root::ToFile>() && !is_in_scratch(root.store()))) continue;
      double saving =
          volume_of(shape) / volume_of(root.cell()) * static_cast<double>(bytes_of(graph_[root.node].dtype));
      if (pass_.granule == pass_.tile_granule)
        saving += runs_of(shape, pass_.domain.shape) * file_run_cost / volume_of(root.cell());
      cost += saving / static_cast<double>(pass_.layers);
    }
    return cost * static_cast<double>(pass_.layers) / volume_of(shape);
  }

  bool is_in_scratch(int store) const { return store != none && plan_.stores[store].place == Place::scratch; }

  Candidate candidate(const Coords& shape, bool with_files) {
    const bool indexable = is_indexable(extents_for(graph_, pass_, shape));
    pass_.block = pass_.tile = shape;
    if (indexable) lay_out_arena(graph_, plan_, pass_);
    return {shape, cost_of(shape, with_files), pass_.arena_bytes, pass_.fallback_bytes, indexable};
  }

  /// From `shape` down to one granule, each time halving the axis where that costs least.
  std::vector<Candidate> halvings(Coords shape, const Coords& granule, const Coords& preferred, bool with_files) {
    std::vector<Candidate> sequence;
    for (bool shrinks = true; shrinks;) {
      sequence.push_back(candidate(shape, with_files));
      shrinks = false;
      double least = HUGE_VAL;
      const Coords before = shape;
      for (int axis = 0; axis < before.size(); ++axis) {
        Coords half = before;
        half[axis] =
            round_up(ceil_div(before[axis], 2), before[axis] > preferred[axis] ? preferred[axis] : granule[axis]);
        const double cost = half[axis] < before[axis] ? cost_of(half, with_files) : HUGE_VAL;
        if (cost * 1.0001 < least) std::tie(least, shape, shrinks) = std::tuple(cost, half, true);
      }
    }
    return sequence;
  }

  /// Files are read a chunk at a time whatever the block, and none is written. So a block may as well stay in cache.
  bool only_decodes() const {
    const auto reads_runs = [&](const Task& task) {
      if (task.origin.is<Task::FromFile>()) return graph_[task.node].source()->info().chunk_bytes == 0;
      return task.origin.is<Task::FromTable>() || task.import || is_in_scratch(task.store());
    };
    const auto writes = [&](const Root& root) { return root.kind.is<Root::ToFile>() || is_in_scratch(root.store()); };
    return std::ranges::none_of(pass_.tasks, reads_runs) && std::ranges::none_of(pass_.roots, writes);
  }

  const Candidate* choose_block(Index bytes, Index fallback_bytes, int lanes) const {
    const auto largest = std::ranges::find_if(blocks_, [&](const Candidate& c) {
      return c.indexable && c.bytes <= bytes && c.fallback_bytes <= fallback_bytes;
    });
    if (largest == blocks_.end()) return nullptr;
    if (plan_.resources.on_gpu && pass_.resident) return &*largest;
    const Index wanted = plan_.resources.on_gpu ? gpu_block_bytes
                                                : (pass_.resident || only_decodes() ? cpu_tile_bytes : cpu_block_bytes);
    auto chosen = largest;
    for (auto next = chosen + 1; next != blocks_.end(); chosen = next++) {
      const bool too_few = volume_of(share_) < 4 * lanes * volume_of(chosen->shape) &&
                           next->shape.product() >= least_shared_elements * (plan_.resources.on_gpu ? 16 : 1);
      // A smaller block may cost so much more, if it keeps more lanes busy or comes nearer to the wanted size.
      constexpr double for_busy_lanes = 1.6;
      constexpr double for_wanted_size = 1.15;
      const double tolerance = too_few && lanes > 1 ? for_busy_lanes : (chosen->bytes > wanted ? for_wanted_size : 0);
      if (next->cost > tolerance * largest->cost) break;
    }
    return &*chosen;
  }

  Coords choose_tile(const Coords& block) {
    const std::vector<Candidate> tiles = halvings(block, pass_.tile_granule, pass_.tile_granule, false);
    size_t chosen = 0;
    while (chosen + 1 < tiles.size() && tiles[chosen].bytes > cpu_tile_bytes &&
           tiles[chosen + 1].cost < 1.3 * tiles[0].cost)
      ++chosen;
    return tiles[chosen].shape;
  }

  const Graph& graph_;
  const Plan& plan_;
  Pass& pass_;
  Coords share_;  ///< what the blocks divide
  std::vector<Candidate> blocks_;
};

bool is_resident(const Plan& plan, const Pass& pass) {
  const auto in_backend = [&](int store) { return store == none || plan.stores[store].place == Place::backend; };
  return std::ranges::all_of(pass.tasks,
                             [&](const Task& task) {
                               if (const auto* caller = task.origin.find<Task::FromCaller>())
                                 return caller->whole == Place::backend;
                               return !task.origin.is<Task::FromFile, Task::FromTable>() &&
                                      (task.import ? task.import == Place::backend : in_backend(task.store()));
                             }) &&
         std::ranges::all_of(
             pass.roots, [&](const Root& root) { return !root.kind.is<Root::ToFile>() && in_backend(root.store()); });
}

bool falls_back(const Graph& graph, const Plan& plan, const Pass& pass) {
  return std::ranges::any_of(
             pass.tasks, [&](const Task& task) { return task.is_computed() && falls_back(graph, plan, task.node); }) ||
         std::ranges::any_of(pass.roots, [&](const Root& root) {
           return root.kind.is<Root::ToReduce>() && falls_back(graph, plan, root.node);
         });
}

/// A wrapped axis needs its far side loaded unless every tile holds all of it.
void find_periodic_axes(const Graph& graph, Pass& pass) {
  if (pass.domain.shape.product() == 0) return;
  // Of all tiles, the first is the furthest from the far edge, and one element at the end from the near edge.
  Box first = Box::whole(pass.tile);
  Box last = Box::whole(pass.domain.shape);
  for (int axis = 0; axis < pass.tile.size(); ++axis) {
    if (pass.tile[axis] >= pass.domain.shape[axis] && pass.split.grid()[axis] == 1 && pass.table == no_node) continue;
    first.hi[axis] = 1;
    last.lo[axis] = last.hi[axis] - 1;
  }
  const std::vector<TaskRegion> at_first = regions_for(graph, pass, first, any_occasion, 0);
  const std::vector<TaskRegion> at_last = regions_for(graph, pass, last, any_occasion, 0);
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    Task& task = pass.tasks[i];
    const Coords& shape = graph[task.node].domain.shape;
    for (int axis = 0; axis < shape.size() && at_first[i].needed; ++axis) {
      const bool whole = at_first[i].box.extent(axis) == shape[axis] && at_last[i].box.extent(axis) == shape[axis];
      if (task.wraps[axis] && !whole) task.periodic.set(axis);
    }
  }
}

/// Whether the least block fits however far apart the positions of a mapping turn out to be.
bool fits_any_mapping(const Graph& graph, const Plan& plan, PlaceBytes room, Pass pass) {
  pass.block = pass.tile = pass.granule;
  bool may_widen = false;
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    for (Task::Input& input : pass.tasks[i].inputs) {
      for (AxisAccess& along : input.access.axes) {
        if (!along.mapping || along.mapping->positions || extents_for(graph, pass, pass.block)[i].box[along.from] <= 1)
          continue;
        along.high += along.mapping->length;
        may_widen = true;
      }
    }
  }
  if (!may_widen) return true;
  if (!is_indexable(extents_for(graph, pass, pass.block))) return false;
  lay_out_arena(graph, plan, pass);
  return pass.arena_bytes <= at(room, Place::backend) && pass.fallback_bytes <= at(room, Place::host);
}

/// Where the positions of a mapping lie far apart, a block for each reads less than one for several.
bool choose_plain_blocks(const Graph& graph, const Plan& plan, PlaceBytes room, Pass& pass) {
  double best_speed = BlockChooser(graph, plan, pass).run(room);
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    for (const Edge& edge :
         pass.tasks[i].aligned&& pass.tasks[i].is_computed() ? graph[pass.tasks[i].node].arrays : std::vector<Edge>{}) {
      for (const AxisAccess& along : edge.access.axes) {
        if (!along.mapping || pass.granule[along.from] > 1) continue;
        Pass trial = pass;
        const double speed = BlockChooser(graph, plan, trial, along.from).run(room);
        if (speed > best_speed) std::tie(pass, best_speed) = std::pair(trial, speed);
      }
    }
  }
  return best_speed > 0;
}

/// Tries ever thinner layers, and takes the fastest choice. Thin ones allow wide blocks, which cut through fewer
/// chunks.
bool choose_blocks(const Graph& graph, const Plan& plan, PlaceBytes room, Pass& pass) {
  const AxisAccess* layered = layered_axis_of(graph, pass);
  if (layered == nullptr) return choose_plain_blocks(graph, plan, room, pass);
  const Index span = std::max<Index>(layered->count(), 1);
  Pass trial = pass;
  double best_speed = 0;
  for (trial.layer_thickness = span;; trial.layer_thickness = ceil_div(trial.layer_thickness, 2)) {
    trial.layers = ceil_div(span, trial.layer_thickness);
    const double speed = BlockChooser(graph, plan, trial, trial.layers > 1 ? layered->from : none).run(room);
    // Speeds are close where blocks are large, and then the thinner layers stay in cache.
    const bool is_better = speed > best_speed ||
                           (!plan.resources.on_gpu && speed > 0.9 * best_speed && pass.arena_bytes > cpu_block_bytes);
    if (is_better) pass = trial;
    best_speed = std::max(best_speed, speed);
    if (trial.layer_thickness == 1) return best_speed > 0;
  }
}

}  // namespace

bool size_blocks(const Graph& graph, const Plan& plan, PlaceBytes room, Pass& pass) {
  pass.resident = is_resident(plan, pass) && !falls_back(graph, plan, pass);
  choose_buffers(graph, plan, pass);
  if (!fits_any_mapping(graph, plan, room, pass) || !choose_blocks(graph, plan, room, pass)) return false;
  find_periodic_axes(graph, pass);
  return true;
}

}  // namespace slabflow
