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
  int task = none;  ///< the reader, or else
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

  bool operator==(const Frame&) const = default;
};

class TaskBuilder {
 public:
  TaskBuilder(const Graph& graph, int stage, Plan& plan)
      : graph_(graph), plan_(plan), stage_(stage), pass_(plan.passes[plan.stages[stage].index]) {}

  void run() {
    for (int i = 0; i < std::ssize(pass_.roots); ++i) {
      const Root& root = pass_.roots[i];
      const bool reads_edges = root.kind == Root::Kind::reduce || root.kind == Root::Kind::gather;
      const std::vector<Edge> itself{{root.node, Access::same_place(pass_.domain.axes())}};
      for (const Edge& edge : reads_edges ? graph_[root.node].arrays : itself) demand(root.node, edge, {none, i});
    }
    // A node comes after all that it reads, so when it is reached from the end, all demands for it are in.
    while (!demands_.empty()) {
      const auto entry = demands_.extract(std::prev(demands_.end()));
      std::map<int, std::vector<Demand>> by_frame;
      for (const Demand& one : entry.mapped()) by_frame[one.frame].push_back(one);
      for (const auto& frame : by_frame) serve(entry.key(), frame.second);
    }
    for (size_t i = 0; i < pass_.tasks.size(); ++i) {
      if (pass_.tasks[i].origin == Task::Origin::computed && graph_[pass_.tasks[i].node].kind == NodeKind::formula)
        fuse(i);
    }
  }

 private:
  std::vector<Task::Input>& inputs_of(const Demand& demand) {
    return demand.task != none ? pass_.tasks[demand.task].inputs : pass_.roots[demand.root].inputs;
  }

  void demand(NodeId reader, const Edge& edge, Demand demand) {
    demand.slot = inputs_of(demand).size();
    inputs_of(demand).push_back({none, edge.access});
    if (!edge.access.local) {
      // Steps that slice alike may part once the lengths that depend on data are known, so they share no frame.
      const NodeKind kind = graph_[reader].kind;
      const Frame frame{demand.frame, kind == NodeKind::slice || kind == NodeKind::take ? reader : no_node,
                        edge.access};
      const auto found = std::ranges::find(frames_, frame);
      demand.frame = static_cast<int>(found - frames_.begin()) + 1;
      if (found == frames_.end()) frames_.push_back(frame);
    }
    demands_[edge.node].push_back(demand);
  }

  Task::Origin origin_of(NodeId id) const {
    const Node& node = graph_[id];
    if (node.is_replicated()) return Task::Origin::replica;
    if (node.kind == NodeKind::column) return Task::Origin::column;
    const auto store = plan_.store_of.find(id);
    if (store != plan_.store_of.end() && plan_.stores[store->second].first_stage < stage_) return Task::Origin::store;
    return node.kind == NodeKind::input ? Task::Origin::file : Task::Origin::computed;
  }

  void serve(NodeId id, const std::vector<Demand>& demands) {
    if (fuses_into_reader(id, demands)) {
      const Demand& reader = demands[0];
      pass_.tasks[reader.task].fused.push_back(id);
      for (const Edge& edge : graph_[id].arrays) demand(id, edge, {reader.task, none, 0, reader.frame});
      return;
    }
    // Windows that wrap differently need different ghosts loaded. Other readers can use any of those loads.
    const auto first_window = std::ranges::find_if(demands, &Demand::is_window);
    const AxisSet usual = first_window == demands.end() ? AxisSet{} : first_window->wraps;
    std::map<unsigned long, std::vector<Demand>> by_wraps;
    for (const Demand& one : demands) by_wraps[(one.is_window ? one.wraps : usual).to_ulong()].push_back(one);
    for (const auto& [wraps, sharing] : by_wraps) add_task(id, AxisSet(wraps), sharing);
  }

  bool fuses_into_reader(NodeId id, const std::vector<Demand>& demands) {
    const int reader = demands[0].task;
    if (reader == none || graph_[id].kind != NodeKind::formula || origin_of(id) != Task::Origin::computed) return false;
    const Task& task = pass_.tasks[reader];
    const bool only_reader = std::ranges::all_of(
        demands, [&](const Demand& one) { return one.task == reader && inputs_of(one)[one.slot].access.local; });
    if (!only_reader || graph_[task.node].kind != NodeKind::formula) return false;
    std::vector<NodeId> members = task.fused;
    members.insert(members.end(), {task.node, id});
    size_t instructions = 0;
    std::set<NodeId> operands;
    for (const NodeId member : members) {
      instructions += graph_[member].program.code.size();
      for (const Edge& edge : graph_[member].arrays) operands.insert(edge.node);
    }
    for (const NodeId member : members) operands.erase(member);
    constexpr size_t possible_indices = 2 * max_axes + 1;
    return instructions <= most_fused_instructions && operands.size() + possible_indices <= formula::most_operands;
  }

  void add_task(NodeId id, AxisSet wraps, const std::vector<Demand>& demands) {
    const Node& node = graph_[id];
    const auto index = static_cast<int>(pass_.tasks.size());
    Task task{id, origin_of(id), demands[0].frame == block_frame, Coords::filled(node.domain.axes(), 0)};
    task.wraps = wraps;
    if (task.origin == Task::Origin::store) task.store = plan_.store_of.at(id);
    for (const Demand& one : demands) {
      Task::Input& input = inputs_of(one)[one.slot];
      input.task = index;
      task.ghosts = task.ghosts || one.is_window;
      for (int axis = 0; task.aligned && axis < node.domain.axes(); ++axis) {
        const Index outer = one.task == none ? 0 : pass_.tasks[one.task].halo[axis];
        const Index rounding = outer == 0 ? 0 : graph_[pass_.tasks[one.task].node].tile_edge - 1;
        task.halo[axis] = std::max(task.halo[axis], outer + rounding + input.access.axes[axis].high);
      }
    }
    pass_.tasks.push_back(task);
    if (task.origin != Task::Origin::computed) return;
    for (const Edge& edge : node.arrays)
      demand(id, edge, {index, none, 0, demands[0].frame, node.is_window(), wrapped_axes(node)});
  }

  void fuse(size_t index) {
    Task& task = pass_.tasks[index];
    std::map<NodeId, formula::Program> programs;
    std::vector<NodeId> members(task.fused.rbegin(), task.fused.rend());
    members.push_back(task.node);
    for (const NodeId member : members) {
      formula::Program whole;
      whole.dtype = graph_[member].dtype;
      whole.result = whole.append(graph_[member].program, [&](NodeId load) {
        const auto found = programs.find(load);
        return found == programs.end() ? nullptr : &found->second;
      });
      programs[member] = std::move(whole);
    }
    task.program = std::move(programs[task.node]);
    std::vector<Task::Input> loads;
    for (const NodeId load : task.program.payloads(formula::Op::load)) {
      loads.push_back(*std::ranges::find_if(task.inputs, [&](const Task::Input& input) {
        return input.task != none && pass_.tasks[input.task].node == load;
      }));
    }
    task.inputs = std::move(loads);
  }

  const Graph& graph_;
  const Plan& plan_;
  int stage_;
  Pass& pass_;
  std::map<NodeId, std::vector<Demand>> demands_;
  std::vector<Frame> frames_;  ///< numbered from 1
};

}  // namespace

void build_tasks(const Graph& graph, int stage, Plan& plan) { TaskBuilder(graph, stage, plan).run(); }

}  // namespace slabflow
