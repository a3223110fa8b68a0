// Orders a graph into stages, putting all that can share a sweep into one pass.
#include "core/plan/cuts.hpp"
#include "core/plan/phases.hpp"

namespace slabflow {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, const std::set<NodeId>& not_kept, double block_elements, Plan& plan)
      : graph_(graph),
        not_kept_(not_kept),
        plan_(plan),
        cuts_(choose_cuts(graph, plan, not_kept, block_elements)),
        ready_(graph.nodes.size()),
        made_in_(graph.nodes.size(), none) {}

  void run() {
    std::vector<Root> outputs;
    for (int file = 0; file < std::ssize(graph_.outputs); ++file) {
      const std::vector<NodeId>& nodes = graph_.outputs[file].nodes;
      for (int entry = 0; entry < std::ssize(nodes); ++entry) {
        if (!graph_[nodes[entry]].is_replicated())
          outputs.push_back({Root::Kind::output, nodes[entry], none, file, entry});
      }
    }
    schedule_scope(no_loop, std::move(outputs));
  }

 private:
  /// Schedules the nodes of one loop's body, and the roots `last`, which nothing in it waits for.
  void schedule_scope(int loop, std::vector<Root> last) {
    const std::vector<bool> essential = needed_every_round(loop);
    while (true) {
      std::vector<Root> roots = advance(loop, essential);
      if (roots.empty() && schedule_ready_loop(loop)) continue;
      if (roots.empty() && last.empty()) return;
      const Domain domain = graph_[roots.empty() ? last[0].node : roots[0].node].domain;
      const auto elsewhere = [&](const Root& root) { return !graph_[root.node].domain.same_as(domain); };
      std::erase_if(roots, elsewhere);
      const auto joins = [&](const Root& root) {
        const bool made_now = std::ranges::count(roots, root.node, &Root::node) > 0;
        return !elsewhere(root) && (ready_[root.node] || made_now);
      };
      const auto joined = std::ranges::stable_partition(last, std::not_fn(joins));
      roots.insert(roots.end(), joined.begin(), joined.end());
      last.erase(joined.begin(), joined.end());
      add_pass(loop, domain, std::move(roots));
    }
  }

  /// Computes the scalars that can be, and gives the roots that others wait for and that could run now.
  std::vector<Root> advance(int loop, const std::vector<bool>& essential) {
    std::vector<Root> roots;
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_[id];
      if (!can_start(id, loop) || node.kind == NodeKind::loop) continue;
      if (is_pinned(id)) return {{Root::Kind::store, id}};
      if (cuts_[id] != Cut::no || node.kind == NodeKind::reduce || node.kind == NodeKind::gather) {
        const auto kind = node.kind == NodeKind::reduce ? Root::Kind::reduce : Root::Kind::gather;
        roots.push_back({cuts_[id] != Cut::no ? Root::Kind::store : kind, id, none, none, none, !essential[id]});
        continue;
      }
      if (node.kind == NodeKind::scalar) plan_.stages.push_back({Stage::Kind::scalar, id, !essential[id]});
      ready_[id] = true;
    }
    return roots;
  }

  bool is_pinned(NodeId id) const {
    return graph_[id].is_streamed() && std::ranges::count(plan_.choices.pinned, id) > 0;
  }

  bool can_start(NodeId id, int loop) const {
    return plan_.live[id] && !ready_[id] && graph_[id].loop == loop &&
           std::ranges::all_of(graph_[id].dependencies(), [&](NodeId dependency) { return ready_[dependency]; });
  }

  std::vector<bool> needed_every_round(int loop) const {
    std::vector<bool> needed(graph_.nodes.size(), loop == no_loop);
    if (loop == no_loop) return needed;
    for (const Loop::State& state : graph_.loops[loop].states) needed[state.next] = true;
    for (auto id = static_cast<NodeId>(needed.size()) - 1; id >= 0; --id) {
      if (graph_[id].loop != loop || !(needed[id] || graph_[id].kind == NodeKind::loop)) continue;
      for (const NodeId dependency : graph_[id].dependencies()) needed[dependency] = true;
    }
    return needed;
  }

  bool schedule_ready_loop(int outer) {
    for (int index = 0; index < std::ssize(graph_.loops); ++index) {
      if (!can_start(graph_.loops[index].node, outer)) continue;
      schedule_loop(outer, index);
      return true;
    }
    return false;
  }

  void schedule_loop(int outer, int index) {
    const Loop& loop = graph_.loops[index];
    std::vector<Root> firsts;
    std::vector<Root> nexts;
    for (const Loop::State& state : loop.states) {
      if (graph_[state.current].is_replicated()) continue;
      const int current = add_store(state.current, false);
      plan_.stores.push_back(plan_.stores[current]);
      plan_.stores[current].counterpart = plan_.next_store_of[state.current] = current + 1;
      plan_.stores[current + 1].counterpart = plan_.store_of[state.last] = current;
      firsts.push_back({Root::Kind::store, state.first, current});
      nexts.push_back({Root::Kind::store, state.next, current + 1});
    }
    while (!firsts.empty()) {
      const Domain domain = graph_[firsts[0].node].domain;
      const auto same = std::ranges::stable_partition(
          firsts, [&](const Root& root) { return !graph_[root.node].domain.same_as(domain); });
      add_pass(outer, domain, {same.begin(), same.end()});
      firsts.erase(same.begin(), same.end());
    }
    const auto begin = static_cast<int>(plan_.stages.size());
    plan_.stages.push_back({Stage::Kind::loop_begin, index});
    schedule_scope(index, std::move(nexts));
    plan_.stages[begin].partner = static_cast<int>(plan_.stages.size());
    plan_.stages.push_back({Stage::Kind::loop_end, index, false, begin});
    ready_[loop.node] = true;
  }

  int add_store(NodeId id, bool optional) {
    StorePlan store{id};
    store.optional = optional;
    store.first_stage = static_cast<int>(plan_.stages.size());
    plan_.stores.push_back(store);
    return plan_.store_of[id] = static_cast<int>(plan_.stores.size()) - 1;
  }

  void add_pass(int loop, const Domain& domain, std::vector<Root> roots) {
    keep_what_was_made_before(loop, roots);
    for (Root& root : roots) {
      if (root.kind == Root::Kind::store && root.store == none) {
        root.store = add_store(root.node, cuts_[root.node] == Cut::preferred);
      }
      ready_[root.node] = true;
    }
    const bool test_only = std::ranges::all_of(roots, &Root::test_only);
    plan_.stages.push_back({Stage::Kind::pass, static_cast<int>(plan_.passes.size()), test_only});
    plan_.passes.push_back({domain, std::move(roots)});
  }

  /// Walks up from the roots. An array that an earlier pass has made is kept from there, and the walk stops at it.
  void keep_what_was_made_before(int loop, const std::vector<Root>& roots) {
    std::map<NodeId, bool> aligned;  // with this pass's blocks
    const auto visit_inputs = [&](NodeId id, bool is_aligned) {
      for (const Edge& edge : graph_[id].arrays) {
        const bool stays = edge.access.local && graph_[edge.node].domain.same_as(graph_[id].domain);
        aligned[edge.node] |= is_aligned && stays;
      }
    };
    for (const Root& root : roots) {
      if (root.kind == Root::Kind::reduce || root.kind == Root::Kind::gather) {
        visit_inputs(root.node, true);
      } else {
        aligned[root.node] = true;
      }
    }
    while (!aligned.empty()) {
      const auto [id, is_aligned] = *aligned.rbegin();
      aligned.erase(id);
      if (!graph_[id].is_streamed() || plan_.store_of.contains(id)) continue;
      if (made_in_[id] != none && cuts_[id] == Cut::no && !not_kept_.contains(id) && is_costly(id)) {
        keep(id);
        continue;
      }
      if (is_aligned && graph_[id].loop == loop) made_in_[id] = static_cast<int>(plan_.stages.size());
      visit_inputs(id, is_aligned);
    }
  }

  void keep(NodeId id) {
    const int store = add_store(id, true);
    plan_.stores[store].first_stage = made_in_[id];
    Stage& stage = plan_.stages[made_in_[id]];
    stage.test_only = false;
    plan_.passes[stage.index].roots.push_back({Root::Kind::store, id, store});
  }

  /// Whether making it again takes more than a few formulas over kept arrays.
  bool is_costly(NodeId id) const {
    const std::vector<NodeId> nodes = nodes_to_remake(graph_, plan_, id);
    return std::ssize(nodes) > cheap_formulas ||
           std::ranges::any_of(nodes, [&](NodeId next) { return graph_[next].kind != NodeKind::formula; });
  }

  const Graph& graph_;
  const std::set<NodeId>& not_kept_;
  Plan& plan_;
  std::vector<Cut> cuts_;
  std::vector<bool> ready_;   ///< a pass that starts now can have it
  std::vector<int> made_in_;  ///< the stage that last made all of it, block by block
};

}  // namespace

std::vector<NodeId> nodes_to_remake(const Graph& graph, const Plan& plan, NodeId id) {
  std::vector<NodeId> nodes;
  for (std::set<NodeId> waiting{id}; !waiting.empty();) {
    const NodeId next = waiting.extract(std::prev(waiting.end())).value();
    if (!graph[next].is_streamed() || (next != id && plan.store_of.contains(next))) continue;
    nodes.push_back(next);
    for (const Edge& edge : graph[next].arrays) waiting.insert(edge.node);
  }
  return nodes;
}

void schedule(const Graph& graph, const std::set<NodeId>& not_kept, double block_elements, Plan& plan) {
  plan.live = live_nodes(graph, plan.choices.pinned);
  Scheduler(graph, not_kept, block_elements, plan).run();
}

}  // namespace slabflow
