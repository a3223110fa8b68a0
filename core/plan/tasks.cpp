// Lists what a block of a pass loads and computes, and fuses its formulas.
#include "core/formula/kernel.hpp"
#include "core/plan/cuts.hpp"
#include "core/plan/phases.hpp"

namespace slabflow {
namespace {

constexpr size_t most_fused_instructions = 1024;
constexpr int block_frame = 0;

/// A reader's wish for an array.
struct Demand {
  /// The reader is either a task or a root.
  int task = none;
  int root = none;
  size_t slot = 0;  ///< among the reader's inputs
  /// Demands in one frame have boxes around one centre, and can share a buffer.
  int frame = block_frame;
  bool is_window = false;
  AxisSet wraps{};
};

/// The boxes that an access reads for the boxes of an outer frame.
struct Frame {
  int outer = block_frame;
  NodeId owner = no_node;
  Access access;
  Coords cell{};  ///< in place of an access: the block, binned by this cell

  bool operator==(const Frame&) const = default;
};

/// An array in one of the rounds that a pass takes at once. Each sorts after all that it reads.
struct Version {
  int round = 0;
  NodeId node = no_node;
  auto operator<=>(const Version&) const = default;
};

class TaskBuilder {
 public:
  TaskBuilder(const Graph& graph, const Plan& plan, int stage, Pass& pass)
      : graph_(graph), plan_(plan), stage_(stage), pass_(pass) {}

  void run() {
    for (int i = 0; i < std::ssize(pass_.roots); ++i) {
      const Root& root = pass_.roots[i];
      const bool reads_edges = root.kind.is<Root::ToReduce>() || root.kind.is<Root::ToGather>();
      const std::vector<Edge> itself{{root.node, Access::same_place(pass_.domain.axes())}};
      for (const Edge& edge : reads_edges ? graph_[root.node].arrays : itself)
        demand({pass_.rounds - 1, root.node}, edge, {none, i, 0, binned_frame(root.cell())});
    }
    // A node comes after all that it reads, so when it is reached from the end, all demands for it are in.
    while (!demands_.empty()) {
      const auto entry = demands_.extract(std::prev(demands_.end()));
      std::map<int, std::vector<Demand>> by_frame;
      for (const Demand& one : entry.mapped()) by_frame[one.frame].push_back(one);
      for (const auto& frame : by_frame) serve(entry.key(), frame.second);
    }
    for (size_t i = 0; i < pass_.tasks.size(); ++i) {
      if (pass_.tasks[i].is_computed() && graph_[pass_.tasks[i].node].kind.is<Node::Formula>()) fuse(i);
    }
  }

 private:
  std::vector<Task::Input>& inputs_of(const Demand& demand) {
    return demand.task != none ? pass_.tasks[demand.task].inputs : pass_.roots[demand.root].inputs;
  }

  /// What a round means by an array: its states are the next values of the round before.
  Version version_of(int round, NodeId id) const {
    if (round == 0 || graph_[id].loop != pass_.loop) return {0, id};
    for (const Loop::State& state : graph_.loops[pass_.loop].states) {
      if (state.current == id && !graph_[id].is_replicated()) return version_of(round - 1, state.next);
    }
    return {round, id};
  }

  void demand(Version reader, const Edge& edge, Demand demand) {
    demand.slot = inputs_of(demand).size();
    inputs_of(demand).push_back({none, edge.access});
    if (!edge.access.local) {
      demand.frame = inner_frame(demand.frame, reader.node, edge);
      demand.wraps.reset();
    }
    demands_[version_of(reader.round, edge.node)].push_back(demand);
  }

  int number_of(const Frame& frame) {
    const auto position = static_cast<int>(std::ranges::find(frames_, frame) - frames_.begin());
    if (position == std::ssize(frames_)) frames_.push_back(frame);
    return position + 1;
  }

  int binned_frame(const Coords& cell) {
    return cell.product() == 1 ? block_frame : number_of({block_frame, no_node, {}, cell});
  }

  int inner_frame(int outer, NodeId reader, const Edge& edge) {
    if (outer != block_frame && !frames_[outer - 1].cell.empty()) {
      Coords cell = frames_[outer - 1].cell;
      for (int axis = 0; axis < cell.size(); ++axis) cell[axis] /= edge.access.axes[axis].scale;
      return binned_frame(cell);
    }
    // Steps that read alike may part once the data are known, so they share no frame.
    const bool may_change = graph_[edge.node].domain.is_open() || edge.access.is_mapped();
    return number_of({outer, may_change ? reader : no_node, edge.access});
  }

  const formula::Program& program_of(NodeId id) const { return graph_[id].kind.as<Node::Formula>().program; }

  Task::Origin origin_of(NodeId id) const {
    const Node& node = graph_[id];
    if (node.is_replicated()) return Task::FromValue{};
    if (node.kind.is<Node::Column>()) return Task::FromTable{};
    const auto store = plan_.store_of.find(id);
    if (store != plan_.store_of.end() && plan_.stores[store->second].first_stage < stage_)
      return Task::FromStore{store->second};
    const auto next = plan_.next_values.find(id);
    if (next != plan_.next_values.end() && next->second.second < stage_ && pass_.loop == no_loop)
      return Task::FromStore{next->second.first};
    if (const auto* bound = node.kind.find<Node::BoundInput>()) {
      if (bound->holding == BoundArray::Holding::in_boxes) return Task::FromCaller{};
      const bool is_apart = plan_.resources.on_gpu && bound->holding == BoundArray::Holding::whole_on_host;
      return Task::FromCaller{is_apart ? Place::host : Place::backend};
    }
    return node.kind.is<Node::FileInput>() ? Task::Origin(Task::FromFile{}) : Task::Computed{};
  }

  void serve(Version array, const std::vector<Demand>& demands) {
    const NodeId id = array.node;
    if (fuses_into_reader(array, demands)) {
      const Demand& reader = demands[0];
      pass_.tasks[reader.task].fused.push_back(id);
      for (const Edge& edge : graph_[id].arrays)
        demand(array, edge, {reader.task, none, 0, reader.frame, false, reader.wraps});
      return;
    }
    // Windows that wrap differently need different ghosts loaded. Other readers can use any of those loads.
    const auto minds_edges = [](const Demand& one) { return one.is_window || one.wraps.any(); };
    const auto first = std::ranges::find_if(demands, minds_edges);
    const AxisSet usual = first == demands.end() ? AxisSet{} : first->wraps;
    std::map<unsigned long, std::vector<Demand>> by_wraps;
    for (const Demand& one : demands) by_wraps[(minds_edges(one) ? one.wraps : usual).to_ulong()].push_back(one);
    for (const auto& [wraps, sharing] : by_wraps) add_task(array, AxisSet(wraps), sharing);
  }

  bool fuses_into_reader(Version array, const std::vector<Demand>& demands) {
    const NodeId id = array.node;
    const int reader = demands[0].task;
    if (reader == none || !graph_[id].kind.is<Node::Formula>() || !origin_of(id).is<Task::Computed>()) return false;
    const Task& task = pass_.tasks[reader];
    const bool only_reader = std::ranges::all_of(
        demands, [&](const Demand& one) { return one.task == reader && inputs_of(one)[one.slot].access.local; });
    if (!only_reader || task.round != array.round || !graph_[task.node].kind.is<Node::Formula>()) return false;
    std::vector<NodeId> members = task.fused;
    members.insert(members.end(), {task.node, id});
    size_t instructions = 0;
    std::set<NodeId> operands;
    for (const NodeId member : members) {
      instructions += program_of(member).code.size();
      for (const Edge& edge : graph_[member].arrays) operands.insert(edge.node);
    }
    for (const NodeId member : members) operands.erase(member);
    constexpr size_t possible_indices = 2 * max_axes + 1;
    return instructions <= most_fused_instructions && operands.size() + possible_indices <= formula::most_operands;
  }

  void add_task(Version array, AxisSet wraps, const std::vector<Demand>& demands) {
    const NodeId id = array.node;
    const Node& node = graph_[id];
    const auto index = static_cast<int>(pass_.tasks.size());
    Task task{id, origin_of(id), demands[0].frame == block_frame, Coords::filled(node.domain.axes(), 0)};
    task.round = array.round;
    task.wraps = wraps;
    if (task.is_computed()) task.periodic = wraps;
    for (const Demand& one : demands) {
      Task::Input& input = inputs_of(one)[one.slot];
      input.task = index;
      task.ghosts = task.ghosts || one.is_window;
      if (one.task != none && input.access.local) task.periodic |= pass_.tasks[one.task].periodic;
      for (int axis = 0; task.aligned && axis < node.domain.axes(); ++axis) {
        const Index outer = one.task == none ? 0 : pass_.tasks[one.task].halo[axis];
        const Index rounding = outer == 0 ? 0 : graph_[pass_.tasks[one.task].node].granule(axis) - 1;
        task.halo[axis] = std::max(task.halo[axis], outer + rounding + input.access.axes[axis].high);
      }
    }
    pass_.tasks.push_back(task);
    if (!task.is_computed()) return;
    for (const Edge& edge : node.arrays)
      demand(array, edge,
             {index, none, 0, demands[0].frame, node.has_pattern(SLABFLOW_WINDOW), wraps | wrapped_axes(node)});
  }

  void fuse(size_t index) {
    Task& task = pass_.tasks[index];
    std::map<NodeId, formula::Program> programs;
    std::vector<NodeId> members(task.fused.rbegin(), task.fused.rend());
    members.push_back(task.node);
    for (const NodeId member : members) {
      formula::Program whole;
      whole.dtype = graph_[member].dtype;
      whole.result = whole.append(program_of(member), [&](NodeId load) {
        const auto found = programs.find(load);
        return found == programs.end() ? nullptr : &found->second;
      });
      programs[member] = std::move(whole);
    }
    task.program = std::move(programs[task.node]);
    std::vector<Task::Input> loads;
    for (const NodeId load : task.program.payloads(formula::Op::load)) {
      loads.push_back(*std::ranges::find_if(task.inputs, [&](const Task::Input& input) {
        return input.task != none &&
               Version{pass_.tasks[input.task].round, pass_.tasks[input.task].node} == version_of(task.round, load);
      }));
    }
    task.inputs = std::move(loads);
  }

  const Graph& graph_;
  const Plan& plan_;
  int stage_;
  Pass& pass_;
  std::map<Version, std::vector<Demand>> demands_;
  std::vector<Frame> frames_;  ///< numbered from 1
};

}  // namespace

void build_tasks(const Graph& graph, const Plan& plan, int stage, Pass& pass) {
  TaskBuilder(graph, plan, stage, pass).run();
}

}  // namespace slabflow
