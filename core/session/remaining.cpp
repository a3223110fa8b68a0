// Walks a plan backwards: a stage has work if it adds to the record, or makes what a later one with work reads.
#include "core/session/remaining.hpp"

#include <set>

namespace slabflow {
namespace {

class Walk {
 public:
  Walk(Record& record, const Graph& graph, const Plan& plan)
      : record_(record), graph_(graph), plan_(plan), left_(Remaining::everything(plan)) {
    left_.read_stores.flip();
    left_.idle_stores.flip();
  }

  Remaining run() {
    for (int stage = static_cast<int>(plan_.stages.size()) - 1; stage >= 0; --stage) {
      const Stage& own = plan_.stages[stage];
      if (own.kind == Stage::Kind::pass) visit_pass(own.index);
      if (own.kind != Stage::Kind::loop_end) continue;
      visit_loop(graph_.loops[own.index], own.partner, stage);
      stage = own.partner;
    }
    return std::move(left_);
  }

 private:
  void note_reads(const Pass& pass) {
    for (const Task& task : pass.tasks) {
      if (task.origin.is<Task::FromTable>()) read_tables_.insert(graph_[task.node].after[0]);
      if (task.is_computed()) read_tables_.insert(graph_[task.node].keyed_source());
      if (!task.origin.is<Task::FromStore>()) continue;
      left_.read_stores[task.store()] = true;
      left_.idle_stores[task.store()] = false;
    }
  }

  bool has_work(const Root& root) {
    if (root.kind.is<Root::ToStore>()) return !left_.idle_stores[root.store()];
    const auto found = record_.roots.find(key_of(graph_, root));
    if (found == record_.roots.end()) return true;
    if (!read_tables_.contains(root.node) || found->second.has_rows) return !found->second.complete;
    record_.roots.erase(found);
    return true;
  }

  void visit_pass(int index) {
    const Pass& pass = plan_.passes[index];
    left_.idle_passes[index] = std::ranges::count_if(pass.roots, [&](const Root& root) { return has_work(root); }) == 0;
    if (!left_.idle_passes[index]) note_reads(pass);
  }

  void visit_loop(const Loop& loop, int begin, int end) {
    const std::string key = key_of(graph_, loop.node);
    std::vector<int> stores;
    for (size_t i = 0; i < loop.states.size(); ++i) {
      if (graph_[loop.states[i].current].is_replicated()) continue;
      stores.push_back(plan_.store_of.at(loop.states[i].current));
      const auto found = record_.loops.find(key);
      if (found != record_.loops.end() && left_.read_stores[stores.back()] && found->second.states.at(i).words.empty())
        record_.loops.erase(found);
    }
    for (const NodeId id : loop.records) {
      const auto found = record_.loops.find(key);
      if (found == record_.loops.end() || !plan_.store_of.contains(id) || !left_.read_stores[plan_.store_of.at(id)])
        continue;
      const LoopProgress::State& saved = found->second.records[graph_[id].label];
      const Index entries = found->second.rounds / graph_[id].kind.as<Node::Recorded>().every;
      if (saved.words.empty() || (saved.entries() < entries && graph_[id].domain.bound.product() > 0))
        record_.loops.erase(found);
    }
    const bool is_recorded = record_.loops.contains(key);
    if (!is_recorded || !record_.loops[key].finished) {
      for (int stage = begin; stage < end; ++stage) {
        if (plan_.stages[stage].kind == Stage::Kind::pass) note_reads(plan_.passes[plan_.stages[stage].index]);
      }
      for (const int store : stores) left_.read_stores[store] = true;
    }
    for (const int store : stores) left_.idle_stores[store] = is_recorded;
  }

  Record& record_;
  const Graph& graph_;
  const Plan& plan_;
  Remaining left_;
  std::set<NodeId> read_tables_;
};

}  // namespace

Remaining Remaining::everything(const Plan& plan) {
  return {std::vector(plan.passes.size(), false), std::vector(plan.stores.size(), false),
          std::vector(plan.stores.size(), true)};
}

Remaining Remaining::after(Record& record, const Graph& graph, const Plan& plan) {
  return Walk(record, graph, plan).run();
}

std::string key_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto earlier = std::count_if(graph.nodes.begin(), graph.nodes.begin() + id, [&](const Node& other) {
    return other.kind.index() == node.kind.index() && other.label == node.label;
  });
  const char* kind = node.kind.is<Node::LoopEnd>() ? "loop" : (node.kind.is<Node::Gather>() ? "gather" : "reduce");
  return fmt::format("{} {} {}", node.label, kind, earlier);
}

std::string key_of(const Graph& graph, const Root& root) {
  if (!root.kind.is<Root::ToFile>()) return key_of(graph, root.node);
  return fmt::format("{} output {}", root.saved_in(graph).name, root.kind.as<Root::ToFile>().output);
}

}  // namespace slabflow
