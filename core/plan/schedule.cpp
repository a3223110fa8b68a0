// Orders a graph into stages, putting all that can share a sweep into one pass.
#include "core/plan/cuts.hpp"
#include "core/plan/phases.hpp"

namespace slabflow {
namespace {

/// An output that is binned, in one step or several, from a finer array.
struct Binned {
  NodeId fine = no_node;
  Coords cell;
};

bool is_stored(const Plan& plan, NodeId id) { return plan.store_of.contains(id) || plan.next_values.contains(id); }

class Scheduler {
 public:
  Scheduler(const Graph& graph, const std::set<NodeId>& not_kept, double block_elements, Plan& plan)
      : graph_(graph),
        not_kept_(not_kept),
        plan_(plan),
        block_elements_(block_elements),
        cuts_(choose_cuts(graph, plan, not_kept, block_elements)),
        ready_(graph.nodes.size()),
        made_in_(graph.nodes.size(), none),
        is_read_(graph.nodes.size()) {}

  void run() {
    std::vector<Root> outputs;
    for (int file = 0; file < std::ssize(graph_.outputs); ++file) {
      const std::vector<NodeId>& nodes = graph_.outputs[file].nodes;
      for (int entry = 0; entry < std::ssize(nodes); ++entry) {
        if (graph_[nodes[entry]].is_replicated()) continue;
        const Root root{Root::ToFile{file, entry}, nodes[entry]};
        (is_written_by_its_loop(root) ? written_records_ : outputs).push_back(root);
      }
    }
    for (const Root& root : outputs) is_read_[root.node] = true;
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      for (const Edge& edge : graph_[id].arrays) is_read_[edge.node] = is_read_[edge.node] || plan_.live[id];
    }
    schedule_scope(no_loop, std::move(outputs));
  }

 private:
  /// Whether this output is a record of arrays whose file can take one entry at a time, and knows how many will come.
  bool is_written_by_its_loop(const Root& root) const {
    const Node& node = graph_[root.node];
    const Coords& chunk = root.saved_in(graph_).chunk;
    return node.kind.is<Node::Recorded>() && !node.domain.is_open() && node.domain.shape.product() > 0 &&
           !graph_[node.kind.as<Node::Recorded>().value].is_replicated() && (chunk.empty() || chunk[0] == 1);
  }

  /// Schedules the nodes of one loop's body, and the roots `last`, which nothing in it waits for.
  void schedule_scope(int loop, std::vector<Root> last) {
    const std::vector<Occasions>& occasions = occasions_[loop] = occasions_of_nodes(loop);
    while (true) {
      std::vector<Root> roots = advance(loop, occasions);
      if (roots.empty() && schedule_ready_loop(loop)) continue;
      if (roots.empty() && last.empty()) return;
      const Domain domain = graph_[roots.empty() ? first_to_sweep(last) : roots[0].node].domain;
      std::vector<Root> chosen;
      take_those_that_join(domain, roots, chosen);
      std::vector<Root> later =
          loop == no_loop || chosen.empty() ? std::vector<Root>{} : take_better_later(domain, last, chosen);
      take_those_that_join(domain, last, chosen, true);
      std::ranges::move(later, std::back_inserter(last));
      add_pass(loop, domain, std::move(chosen));
    }
  }

  /// Moves to `chosen` the roots that can share a pass over this domain with those that are there.
  void take_those_that_join(const Domain& domain, std::vector<Root>& roots, std::vector<Root>& chosen,
                            bool must_be_ready = false) const {
    std::vector<Root> left;
    for (Root& root : roots) {
      const bool is_ready =
          !must_be_ready || ready_[root.node] || std::ranges::count(chosen, root.node, &Root::node) > 0;
      const bool is_here = graph_[root.node].domain.same_as(domain);
      const std::optional<Binned> binned = is_here || !is_ready ? std::nullopt : binned_from(root);
      const bool joins = is_ready && (is_here || (binned && graph_[binned->fine].domain.same_as(domain))) &&
                         std::ranges::all_of(chosen, [&](const Root& other) { return can_share(root, other); });
      if (joins && binned) root.kind.as<Root::ToFile>().cell = binned->cell;
      (joins ? chosen : left).push_back(std::move(root));
    }
    roots = std::move(left);
  }

  /// The arrays that making or reducing this one goes through, as far as those that are kept.
  std::set<NodeId> arrays_under(NodeId id) const {
    std::set<NodeId> arrays;
    for (std::vector<NodeId> waiting{id}; !waiting.empty();) {
      const NodeId next = waiting.back();
      waiting.pop_back();
      if (!arrays.insert(next).second || (next != id && (is_stored(plan_, next) || is_worth_keeping(next)))) continue;
      for (const Edge& edge : graph_[next].arrays) waiting.push_back(edge.node);
    }
    return arrays;
  }

  /// Takes out of `last` the next values that share no array with a pass, if another pass must come for them anyway.
  std::vector<Root> take_better_later(const Domain& domain, std::vector<Root>& last,
                                      const std::vector<Root>& chosen) const {
    std::set<NodeId> shared;
    for (const Root& root : chosen) shared.merge(arrays_under(root.node));
    const auto waits = [&](const Root& root) {
      return !ready_[root.node] && !shared.contains(root.node) && graph_[root.node].domain.same_as(domain);
    };
    const auto shares = [&](const Root& root) {
      return std::ranges::any_of(arrays_under(root.node), [&](NodeId id) { return shared.contains(id); });
    };
    if (std::ranges::none_of(last, waits)) return {};
    const auto others = std::stable_partition(last.begin(), last.end(), shares);
    std::vector<Root> later(others, last.end());
    last.erase(others, last.end());
    return later;
  }

  bool can_share(const Root& a, const Root& b) const {
    const auto has_chunks = [&](const Root& root) {
      return root.kind.is<Root::ToFile>() && !root.saved_in(graph_).chunk.empty();
    };
    const auto has_tiles = [&](const Root& root) {
      return graph_[root.node].has_pattern(SLABFLOW_TILES) || cuts_.constraints[root.node].granule.any();
    };
    if (plan_.choices.separates_outputs && a.node != b.node &&
        ((has_chunks(a) && has_tiles(b)) || (has_chunks(b) && has_tiles(a))))
      return false;
    return cuts_.constraints[a.node].can_join(cuts_.constraints[b.node]);
  }

  /// Follows an output back through bins and formulas, as long as it would have to be made afresh.
  std::optional<Binned> binned_from(const Root& root) const {
    // Larger cells would leave too few blocks for the ranks and lanes.
    constexpr Index largest_cell = 1 << 15;
    std::optional<Binned> found;
    Coords cell = Coords::filled(graph_[root.node].domain.axes(), 1);
    for (NodeId id = root.node; root.kind.is<Root::ToFile>() && !plan_.choices.separates_outputs;) {
      const Node& node = graph_[id];
      if (node.arrays.size() != 1 || !node.is_streamed() || cuts_.kept[id] || made_in_[id] != none ||
          cuts_.constraints[id].granule.any() || node.has_pattern(SLABFLOW_TILES))
        break;
      const std::optional<Coords> own = node.arrays[0].access.cell();
      const Domain& finer = graph_[id = node.arrays[0].node].domain;
      if (!own || finer.is_open() || finer.axes() != cell.size()) break;
      for (int axis = 0; axis < cell.size(); ++axis) {
        cell[axis] *= (*own)[axis];
        if (finer.shape[axis] / (*own)[axis] != node.domain.shape[axis] || cell.product() > largest_cell) return found;
      }
      if (own->product() > 1) found = {id, cell};
    }
    return found;
  }

  /// The array whose shape the next pass for these last roots has. Bins of one array are made in one sweep over it.
  NodeId first_to_sweep(const std::vector<Root>& last) const {
    for (const Root& root : last) {
      if (!binned_from(root)) return root.node;
    }
    const NodeId fine = binned_from(last[0])->fine;
    const auto is_another_level = [&](const Root& root) {
      return binned_from(root)->fine == fine && !graph_[root.node].domain.same_as(graph_[last[0].node].domain);
    };
    return std::ranges::any_of(last, is_another_level) && !plan_.store_of.contains(fine) ? fine : last[0].node;
  }

  /// Computes the scalars that can be, and gives the roots that others wait for and that could run now.
  std::vector<Root> advance(int loop, const std::vector<Occasions>& occasions) {
    std::vector<Root> roots;
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_[id];
      if (!can_start(id, loop) || node.kind.is<Node::LoopEnd>()) continue;
      if (is_pinned(id)) return {{Root::ToStore{}, id}};
      if (cuts_.kept[id] || node.kind.is<Node::Reduce, Node::Gather>()) {
        Root& root = roots.emplace_back(Root{Root::ToStore{}, id, occasions[id]});
        if (node.kind.is<Node::Reduce>()) root.kind = Root::ToReduce{};
        if (node.kind.is<Node::Gather>()) root.kind = Root::ToGather{};
        continue;
      }
      if (node.is_evaluated()) plan_.stages.push_back({Stage::Kind::scalar, id, occasions[id]});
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

  std::vector<Occasions> occasions_of_nodes(int index) const {
    std::vector<Occasions> needed(graph_.nodes.size(), index == no_loop ? every_round : 0);
    if (index == no_loop) return needed;
    const Loop& loop = graph_.loops[index];
    for (const Loop::State& state : loop.states) needed[state.next] = every_round;
    if (loop.until != no_node) needed[loop.until] |= when_tested;
    for (size_t i = 0; i < loop.records.size(); ++i)
      needed[graph_[loop.records[i]].kind.as<Node::Recorded>().value] |=
          plan_.live[loop.records[i]] ? when_recorded(i) : 0;
    for (auto id = static_cast<NodeId>(needed.size()) - 1; id >= 0; --id) {
      if (graph_[id].loop != index) continue;
      if (graph_[id].kind.is<Node::LoopEnd>()) needed[id] |= every_round;
      for (const NodeId dependency : graph_[id].dependencies()) needed[dependency] |= needed[id];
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
      const int current = add_store(state.current, {Keeping::Reason::state, loop.node});
      plan_.stores.push_back(plan_.stores[current]);
      plan_.stores[current].counterpart = plan_.next_store_of[state.current] = current + 1;
      plan_.stores[current + 1].counterpart = plan_.store_of[state.last] = current;
      firsts.push_back({Root::ToStore{current}, state.first});
      nexts.push_back({Root::ToStore{current + 1}, state.next});
    }
    while (!firsts.empty()) {
      const Domain domain = graph_[firsts[0].node].domain;
      std::vector<Root> chosen;
      take_those_that_join(domain, firsts, chosen);
      add_pass(outer, domain, std::move(chosen));
    }
    const auto begin = static_cast<int>(plan_.stages.size());
    plan_.stages.push_back({Stage::Kind::loop_begin, index});
    schedule_scope(index, std::move(nexts));
    for (size_t i = 0; i < loop.records.size(); ++i) schedule_record(loop.records[i], when_recorded(i));
    for (int stage = begin + 1; stage < std::ssize(plan_.stages);
         stage = std::max(stage, plan_.stages[stage].partner) + 1)
      plan_.stages[stage].runs_per_round = share_of_rounds(loop, plan_.stages[stage].occasions);
    add_deep_sweep(graph_, begin, block_elements_, plan_);
    plan_.stages[begin].partner = static_cast<int>(plan_.stages.size());
    plan_.stages.push_back({Stage::Kind::loop_end, index, every_round, begin});
    ready_[loop.node] = true;
  }

  /// The greatest share of the loop's rounds that can have one of these occasions.
  double share_of_rounds(const Loop& loop, Occasions occasions) const {
    if ((occasions & every_round) != 0 || loop.times == 0) return 1;
    Index runs = (occasions & when_tested) != 0 ? loop.times / loop.every : 0;
    for (size_t i = 0; i < loop.records.size(); ++i)
      runs += (occasions & when_recorded(i)) != 0 ? graph_[loop.records[i]].domain.bound[0] : 0;
    return std::min(static_cast<double>(runs) / static_cast<double>(loop.times), 1.0);
  }

  /// An array is made again for its record, in a pass of its own, so that other rounds run as if there were none.
  void schedule_record(NodeId record, Occasions occasions) {
    const NodeId value = graph_[record].kind.as<Node::Recorded>().value;
    std::vector<Root> roots;
    std::ranges::copy_if(written_records_, std::back_inserter(roots),
                         [&](const Root& root) { return root.node == record; });
    if (is_read_[record]) roots.push_back({Root::ToStore{add_store(record, {Keeping::Reason::recorded})}});
    if (roots.empty() || graph_[value].is_replicated()) return;
    for (Root& root : roots) root = {root.kind, value, occasions, record};
    plan_.stages.push_back({Stage::Kind::pass, static_cast<int>(plan_.passes.size()), occasions});
    plan_.passes.push_back({graph_[value].domain, std::move(roots)});
  }

  int add_store(NodeId id, const Keeping& keeping) {
    StorePlan store{id};
    store.keeping = keeping;
    store.first_stage = static_cast<int>(plan_.stages.size());
    plan_.stores.push_back(store);
    return plan_.store_of[id] = static_cast<int>(plan_.stores.size()) - 1;
  }

  void add_pass(int loop, const Domain& domain, std::vector<Root> roots) {
    keep_what_was_made_before(loop, roots);
    for (Root& root : roots) {
      if (root.kind.is<Root::ToStore>() && root.store() == none) {
        root.kind = Root::ToStore{add_store(root.node, *cuts_.kept[root.node])};
      }
      ready_[root.node] = true;
      const bool is_next =
          root.store() != none && plan_.stores[root.store()].counterpart == root.store() - 1 && root.store() > 0;
      if (is_next && graph_[root.node].is_streamed() && graph_[root.node].loop == loop)
        plan_.next_values.try_emplace(root.node, root.store(), static_cast<int>(plan_.stages.size()));
    }
    Occasions occasions = 0;
    for (const Root& root : roots) occasions |= root.occasions;
    plan_.stages.push_back({Stage::Kind::pass, static_cast<int>(plan_.passes.size()), occasions});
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
      if (root.kind.is<Root::ToReduce>() || root.kind.is<Root::ToGather>()) {
        visit_inputs(root.node, true);
      } else {
        aligned[root.cell().empty() ? root.node : fine_array_of(root)] = true;
      }
    }
    while (!aligned.empty()) {
      const auto [id, is_aligned] = *aligned.rbegin();
      aligned.erase(id);
      if (!graph_[id].is_streamed() || is_stored(plan_, id)) continue;
      if (is_worth_keeping(id)) {
        keep(id);
        continue;
      }
      if (is_aligned && graph_[id].loop == loop) made_in_[id] = static_cast<int>(plan_.stages.size());
      visit_inputs(id, is_aligned);
    }
  }

  NodeId fine_array_of(const Root& root) const {
    NodeId id = root.node;
    for (Index elements = 1; elements < root.cell().product(); id = graph_[id].arrays[0].node)
      elements *= graph_[id].arrays[0].access.cell()->product();
    return id;
  }

  void keep(NodeId id) {
    const int store = add_store(id, {});
    plan_.stores[store].first_stage = made_in_[id];
    Stage& stage = plan_.stages[made_in_[id]];
    const Occasions occasions = occasions_.at(graph_[id].loop)[id];
    stage.occasions |= occasions;
    plan_.passes[stage.index].roots.push_back({Root::ToStore{store}, id, occasions});
  }

  /// Whether it would be kept from the pass that has made it, if a later one needed it.
  bool is_worth_keeping(NodeId id) const {
    return made_in_[id] != none && !cuts_.kept[id] && !not_kept_.contains(id) && is_costly(id);
  }

  /// Whether making it again takes more than a few formulas over kept arrays.
  bool is_costly(NodeId id) const {
    const std::vector<NodeId> nodes = nodes_to_remake(graph_, plan_, id);
    return std::ssize(nodes) > cheap_formulas ||
           std::ranges::any_of(nodes, [&](NodeId next) { return !graph_[next].kind.is<Node::Formula>(); });
  }

  const Graph& graph_;
  const std::set<NodeId>& not_kept_;
  Plan& plan_;
  double block_elements_;
  Cuts cuts_;
  std::vector<bool> ready_;    ///< a pass that starts now can have it
  std::vector<int> made_in_;   ///< the stage that last made all of it, block by block
  std::vector<bool> is_read_;  ///< by a step, or by an output after its loop
  std::vector<Root> written_records_;
  std::map<int, std::vector<Occasions>> occasions_;  ///< by loop, and then by node
};

}  // namespace

std::vector<NodeId> nodes_to_remake(const Graph& graph, const Plan& plan, NodeId id) {
  std::vector<NodeId> nodes;
  for (std::set<NodeId> waiting{id}; !waiting.empty();) {
    const NodeId next = waiting.extract(std::prev(waiting.end())).value();
    if (!graph[next].is_streamed() || (next != id && is_stored(plan, next))) continue;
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
