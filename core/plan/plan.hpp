// How a graph will run, as plain data. Planning needs no MPI, GPU or file.
#pragma once

#include <bitset>

#include "core/base/resources.hpp"
#include "core/fusion/program.hpp"
#include "core/graph/graph.hpp"
#include "core/plan/split.hpp"
#include "slabflow/private/keyed.hpp"

namespace slabflow {

using AxisSet = std::bitset<max_axes>;
inline constexpr int none = -1;

/// What the planner settles before it schedules. The plan of a later segment starts from those of the first, and so has
/// the same stages and stores.
struct PlanChoices {
  /// Arrays to make and keep whether or not anything needs them. Each has a pass of its own.
  std::vector<NodeId> pinned{};
  /// Leaves all the back end's memory to blocks, which would not fit otherwise.
  bool keeps_nothing = false;
  /// The most that kept arrays take of the back end's memory. It leaves the blocks of a later segment as much room as
  /// they had: a part that turns out short might otherwise move there from scratch.
  std::optional<Index> kept_bytes{};
  /// An output with chunks, or of a binned array, shares no pass with steps that need blocks of another shape.
  bool separates_outputs = false;
  /// Chains of windows are cut as if blocks were tiny, since the sum of their halos would not fit.
  bool cuts_chains = false;
};

/// Why an array is complete before a step that reads it begins.
struct Keeping {
  enum class Reason { reused, asked, state, invariant, repeated, wrapped, whole_lines, layers, pieces, halo, recorded };
  Reason reason = Reason::reused;
  NodeId reader = no_node;

  /// Whether the plan could instead make the array again wherever it is needed.
  bool is_optional() const { return reason == Reason::reused || reason == Reason::repeated; }
};

/// An array that is kept between passes: each rank holds its part and a margin.
struct StorePlan {
  NodeId node = no_node;
  Split split{};
  Coords margin{};
  AxisSet wraps{};
  Place place = Place::scratch;
  Index bytes = 0;  ///< on the rank that holds most
  int first_stage = 0;
  int last_stage = 0;
  int counterpart = none;  ///< a state and its next value are laid out alike, and trade places after each round
  Keeping keeping{};

  /// It fills up while a loop runs, and has no margin.
  bool is_record() const { return keeping.reason == Keeping::Reason::recorded; }
  /// The box that a rank with this part holds.
  Box held(const Box& part, const Coords& shape) const;
};

/// One array's share of a block.
struct Task {
  struct Computed {};
  struct FromFile {};
  /// From a value that every rank holds whole.
  struct FromValue {};
  struct FromStore {
    int store;
  };
  struct FromTable {};
  struct FromCaller {
    /// Where every rank has all of it. Nothing if the ranks hold boxes, which the pass must import.
    std::optional<Place> whole;
  };
  using Origin = OneOf<Computed, FromFile, FromValue, FromStore, FromTable, FromCaller>;
  struct Input {
    int task = none;
    Access access;
  };
  NodeId node = no_node;
  Origin origin{};
  bool aligned = false;  ///< its box is the block's, grown by `halo`
  Coords halo{};
  std::vector<Input> inputs{};
  formula::Program program{};  ///< with the formulas before it fused in; `inputs` follow its loads
  std::vector<NodeId> fused{};
  int round = 0;              ///< among those of a loop that its pass takes at once
  int fusion = none;          ///< the one whose kernel computes it
  bool in_registers = false;  ///< nothing but that kernel reads it, so it has no buffer

  bool watches_nan = false;  ///< it would spread a NaN of its first input, so the run looks for one
  bool ghosts = false;       ///< a window writes ghost cells around it
  AxisSet wraps{};           ///< axes along which a window wraps it, or what is made from it
  AxisSet periodic{};        ///< those of them along which its box passes the edge, and has what lies at the far side

  std::optional<Place> import{};  ///< what other ranks hold of it is collected there before the pass
  Index import_bytes = 0;
  bool borrows = false;  ///< kernels always read it where it is kept
  int target = none;     ///< the root into whose memory it is computed
  Index offset = 0;      ///< of its buffer in a lane's arena

  bool is_computed() const { return origin.is<Computed>(); }
  /// Gives the store that the task is loaded from, or `none`.
  int store() const { return origin.is<FromStore>() ? origin.as<FromStore>().store : none; }
};

/// What a pass does with the results of its tasks.
struct Root {
  struct ToStore {
    int store = none;
  };
  struct ToFile {
    int output;
    int entry;
    /// Empty, or for an array that is binned from one of the pass's shape: the cell there that makes one element.
    Coords cell{};
  };
  struct ToGather {};
  struct ToReduce {};

  OneOf<ToStore, ToFile, ToGather, ToReduce> kind;
  NodeId node = no_node;  ///< the array, or the gather or reduce
  Occasions occasions = every_round;
  /// If set, the array is one entry of this record, and its file or store has the record's first axis too.
  NodeId record = no_node;
  std::vector<Task::Input> inputs{};
  Index offset = none;  ///< in a lane's arena: of a reduction's state, or of the buffer that collects a block's tiles

  int fusion = none;  ///< the one whose kernel gives it its values

  /// Gives the store that the root fills, or `none`.
  int store() const { return kind.is<ToStore>() ? kind.as<ToStore>().store : none; }
  Coords cell() const { return kind.is<ToFile>() ? kind.as<ToFile>().cell : Coords{}; }
  /// Its share of a box of the pass.
  Box box_in(Box box) const {
    const Coords edges = cell();
    for (int axis = 0; axis < edges.size(); ++axis)
      box = box.with_range(axis, box.lo[axis] / edges[axis], box.hi[axis] / edges[axis]);
    return box;
  }
  /// The array as its file takes it. It is for a root that is ToFile.
  const SavedArray& saved_in(const Graph& graph) const {
    return graph.outputs[kind.as<ToFile>().output].spec.arrays[kind.as<ToFile>().entry];
  }
};

/// Consecutive tasks that one kernel computes on a GPU, with the reductions that they feed.
struct Fusion {
  /// Either the buffer of a task that others read, or a root.
  struct Output {
    int task = none;
    int root = none;
  };
  std::vector<int> tasks;  ///< in the order in which they would run
  fusion::Program program{};
  // The inputs and outputs are in the order of the program's.
  std::vector<Task::Input> inputs{};
  std::vector<Output> outputs{};
};

/// One sweep over a domain, block by block.
struct Pass {
  Domain domain;
  std::vector<Root> roots;
  /// If `loop` is set, it takes the states of that one through so many rounds, with one deeper halo.
  int rounds = 1;
  int loop = no_loop;
  std::vector<Fusion> fusions{};
  std::vector<Task> tasks{};  ///< each before those that it reads
  Split split{};
  NodeId table = no_node;  ///< if set, each rank takes the rows of this table that it holds, and the split is unused
  Coords granule{};        ///< blocks begin at its multiples
  Coords tile_granule{};   ///< tiles begin at its multiples
  Coords preferred_granule{};  ///< a multiple of `granule` that also follows the chunks of the input
  /// A rank takes its part in portions of this shape, and imports for each what it needs of other ranks.
  Coords portion{};
  Coords block{};
  /// If a step carries its result from layer to layer of its input: how many a block takes, and their thickness.
  Index layers = 1;
  Index layer_thickness = 0;
  Coords tile{};  ///< the CPU takes a block through the kernels in tiles that stay in cache
  int lanes = 1;
  bool resident = false;  ///< it moves nothing to or from the back end's memory
  Index workspace_offset = 0;
  Index arena_bytes = 0;  ///< of one lane
  /// Host memory of one lane, for operations that have no CUDA kernel in a job on a GPU.
  Index fallback_bytes = 0;

  bool records() const { return roots[0].record != no_node; }
  /// The axes along which a window wraps around within its block, which must therefore hold all of them.
  AxisSet axes_wrapped_in_block() const {
    AxisSet axes;
    for (const Task& task : tasks) {
      const AxisSet own = task.wraps & ~task.periodic;
      axes |= task.aligned || own.none() ? own : ~AxisSet{};
    }
    return axes;
  }
  bool has_imports() const {
    return std::ranges::any_of(tasks, [](const Task& task) { return task.import.has_value(); });
  }
  bool writes_files() const {
    return std::ranges::any_of(roots, [](const Root& root) { return root.kind.is<Root::ToFile>(); });
  }
};

struct Stage {
  enum class Kind { scalar, pass, loop_begin, loop_end };
  Kind kind = Kind::scalar;
  int index = 0;  ///< the node, the pass or the loop
  Occasions occasions = every_round;
  int partner = none;  ///< the other end of a loop
  /// How often it runs for each round of its loop. It is less than 1 if only some rounds need it, or several share it.
  double runs_per_round = 1;
};

/// The rows of a table go to each place in turn, until these bytes are used. Those of keyed state are on the host.
struct TablePlan {
  NodeId reduce = no_node;
  std::vector<NodeId> columns{};  ///< the results that are used
  Index backend_bytes = 0;
  Index host_bytes = 0;
  int first_stage = 0;
  int last_stage = 0;
  Index summary_bytes = 0;  ///< of keyed state on a GPU

  /// For keyed state.
  ResultSet used_results(const Graph& graph) const {
    ResultSet used;
    for (const NodeId result : columns) used.set(graph[result].kind.as<Node::Kernel>().result);
    return used;
  }
};

struct Plan {
  Resources resources;
  PlanChoices choices;
  std::vector<Stage> stages;
  std::vector<Pass> passes;
  std::vector<StorePlan> stores;
  std::vector<TablePlan> tables;
  std::map<NodeId, ReadAllowance> readers;  ///< by the first input of each source that decodes
  std::map<NodeId, int> store_of;
  std::map<NodeId, int> next_store_of;  ///< by a loop's current state
  /// By the next value of a state: its store, and the stage that fills it. Later passes of the round read it there.
  std::map<NodeId, std::pair<int, int>> next_values;
  std::vector<bool> live;  ///< the nodes that are computed

  Index staging_bytes = 0;      ///< the size of a transfer, and of each buffer for one
  Index write_batch_bytes = 0;  ///< the most that waits in the sinks for a collective write
  int most_lanes = 1;
  Index arena_bytes = 0;  ///< of all lanes together
  /// On one rank. The CPU back end has only the first.
  Index peak_host_bytes = 0;
  Index peak_device_bytes = 0;
  Index peak_scratch_bytes = 0;
};

/// Throws UserError if the memory is too small, with the least that would do. Lengths that depend on data stand at
/// their bounds, so the plan leaves room for whatever they turn out to be.
Plan make_plan(const Graph& graph, const Resources& resources, std::vector<NodeId> pinned = {});
/// A pass that finds lengths ends a segment. This plans the next from the graph with those lengths: stages and stores
/// stay as they were, and splits, blocks and buffers are chosen again.
Plan plan_next_segment(const Graph& graph, const Plan& earlier);
/// The least limit for host and device at which there is a plan, in whole KiB. Throws UserError if none would do.
Index least_memory(const Graph& graph, Resources resources);

/// A warning, if little memory makes reading and spilling over twice as dear as it need be.
std::optional<std::string> memory_advice(const Graph& graph, const Plan& plan, Resources resources);

/// The roots through which this loop writes records to outputs.
std::vector<const Root*> records_written_by(const Plan& plan, const Loop& loop);

/// Whether this plan for a GPU takes every block of a kernel or a reduction to the CPU and back.
bool falls_back(const Graph& graph, const Plan& plan, NodeId id);

/// How often each of these consecutive stages is expected to run, by the loops that begin among them.
std::vector<double> runs_of_stages(const Graph& graph, std::span<const Stage> stages);

double blocks_in(const Plan& plan);
/// The plan with about the least memory that leaves no more blocks than this, or else with all that `resources` has.
Plan tight_plan(const Graph& graph, Resources resources, double most_blocks);

/// A line for each operation that runs on the CPU in a job on a GPU.
std::vector<std::string> fallback_notices(const Graph& graph, const Plan& plan);

}  // namespace slabflow
