// Decides how long each kept array lives, and where.
#include <numeric>

#include "core/plan/phases.hpp"
#include "core/plan/regions.hpp"

namespace slabflow {
namespace {

constexpr Index largest_spool = Index{4} << 30;

/// The bytes in use in each place at each stage.
class Ledger {
 public:
  Ledger(PlaceBytes budget, size_t stages) : budget_(budget), used_(stages) {}

  Index room(Place place, int first, int last) {
    Index most = 0;
    for (int stage = first; stage <= last; ++stage) most = std::max(most, at(used_[stage], place));
    return at(budget_, place) - most;
  }
  Place best_place(Index bytes, int first, int last) {
    for (const Place place : {Place::backend, Place::host}) {
      if (bytes <= room(place, first, last)) return place;
    }
    return Place::scratch;
  }
  void take(Place place, Index bytes, int first, int last) {
    for (int stage = first; stage <= last; ++stage)
      at(peak_, place) = std::max(at(peak_, place), at(used_[stage], place) += bytes);
  }
  void limit(Place place, Index bytes) { at(budget_, place) = bytes; }
  PlaceBytes peak() const { return peak_; }

 private:
  PlaceBytes budget_;
  PlaceBytes peak_{};
  std::vector<PlaceBytes> used_;
};

/// The stages of the outermost loop around each stage. Memory that a loop uses is held until it ends.
std::vector<std::pair<int, int>> spans_of(const Plan& plan) {
  std::vector<std::pair<int, int>> spans;
  for (int stage = 0; stage < std::ssize(plan.stages); stage = static_cast<int>(spans.size())) {
    const int last = std::max(stage, plan.stages[stage].partner);
    spans.resize(last + 1, {stage, last});
  }
  return spans;
}

/// What making this array again would cost, in bytes moved: its input files, and a share of each step on the way.
double bytes_to_remake(const Graph& graph, const Plan& plan, NodeId id) {
  double bytes = 0;
  const std::vector<NodeId> nodes = nodes_to_remake(graph, plan, id);
  // Even through scratch, a chain that grows with each pass is worth cutting at last.
  const double step_share = std::ssize(nodes) > cheap_formulas ? 2.0 / cheap_formulas : 0;
  for (const NodeId next : nodes) {
    const Node& node = graph[next];
    bytes += static_cast<double>(node.domain.bound.product() * bytes_of(node.dtype)) *
             (node.kind.is<Node::FileInput, Node::BoundInput>() ? 1 : step_share);
  }
  return bytes;
}

class Placer {
 public:
  Placer(const Graph& graph, PlaceBytes budget, Plan& plan)
      : graph_(graph), plan_(plan), ledger_(budget, plan.stages.size()), spans_(spans_of(plan)) {}

  PlaceBytes run(std::set<NodeId>& not_kept) {
    for (StorePlan& store : plan_.stores) {
      store.margin = Coords::filled(graph_[store.node].domain.axes(), 0);
      std::tie(store.first_stage, store.last_stage) = spans_[store.first_stage];
      if (graph_.delivers(store.node)) store.last_stage = static_cast<int>(plan_.stages.size()) - 1;
    }
    for_each_pass([&](Pass& pass, int stage) { note_uses(pass, stage); });
    for (StorePlan& store : plan_.stores) {
      if (store.counterpart == none || &plan_.stores[store.counterpart] < &store) continue;
      const int current = std::exchange(plan_.stores[store.counterpart], store).counterpart;
      plan_.stores[store.counterpart].counterpart = current;
    }
    for (const bool optional : {false, true}) {
      for (StorePlan& store : plan_.stores) {
        if (!store.is_record() && store.keeping.is_optional() == optional && !place(store)) not_kept.insert(store.node);
      }
    }
    for (StorePlan& store : plan_.stores) {
      if (store.is_record()) place_record(store);
    }
    for (TablePlan& table : plan_.tables) place(table);
    if (plan_.choices.kept_bytes) ledger_.limit(Place::backend, *plan_.choices.kept_bytes);
    for_each_pass([&](Pass& pass, int stage) { place_imports(pass, stage); });
    return ledger_.peak();
  }

 private:
  template <class Body>
  void for_each_pass(Body&& body) {
    for (int stage = 0; stage < std::ssize(plan_.stages); ++stage) {
      if (plan_.stages[stage].kind == Stage::Kind::pass) body(plan_.passes[plan_.stages[stage].index], stage);
    }
  }

  /// The next value of a state is laid out and held as the state is.
  StorePlan& pattern_of(int store) {
    const int counterpart = plan_.stores[store].counterpart;
    return plan_.stores[counterpart == none ? store : std::min(counterpart, store)];
  }

  void note_uses(Pass& pass, int stage) {
    const int until = spans_[stage].second;
    for (const Root& root : pass.roots) {
      if (root.kind.is<Root::ToReduce>()) note_table(root.node, stage);
      if (!root.kind.is<Root::ToStore>()) continue;
      StorePlan& store = pattern_of(root.store());
      store.last_stage = std::max(store.last_stage, until);
    }
    for (Task& task : pass.tasks) {
      if (task.origin.is<Task::FromTable>()) {
        std::ranges::find(plan_.tables, graph_[task.node].after[0], &TablePlan::reduce)->last_stage = until;
        if (pass.table == no_node && plan_.resources.ranks > 1) task.import = Place::scratch;
      }
      if (const NodeId reduce = graph_[task.node].keyed_source(); reduce != no_node && task.is_computed())
        std::ranges::find(plan_.tables, reduce, &TablePlan::reduce)->last_stage = until;
      if (const auto* caller = task.origin.find<Task::FromCaller>(); caller != nullptr && !caller->whole)
        task.import = Place::scratch;
      if (!task.origin.is<Task::FromStore>()) continue;
      StorePlan& store = pattern_of(task.store());
      store.last_stage = std::max(store.last_stage, until);
      if (task.aligned && graph_[task.node].domain.same_as(pass.domain) && store.split == pass.split &&
          !store.is_record()) {
        for (int axis = 0; axis < task.halo.size(); ++axis)
          store.margin[axis] = std::max(store.margin[axis], task.halo[axis]);
        store.wraps |= task.wraps;
      } else if (plan_.resources.ranks > 1 || task.wraps.any()) {
        task.import = Place::scratch;
      }
    }
  }

  void note_table(NodeId reduce, int stage) {
    TablePlan table{reduce, {}, 0, 0, spans_[stage].first, spans_[stage].second};
    const bool is_keyed = graph_[reduce].has_pattern(SLABFLOW_KEYED);
    for (const NodeId result : graph_[reduce].kind.as<Node::Reduce>().results) {
      const Node& node = graph_[result];
      if (plan_.live[result] && (node.kind.is<Node::Column>() || node.keyed_source() != no_node))
        table.columns.push_back(result);
    }
    if (is_keyed || !table.columns.empty()) plan_.tables.push_back(table);
  }

  /// Sizes come from bounds, so that finding out a length changes no place.
  Index bytes_of_store(const StorePlan& store) const {
    const Domain& domain = graph_[store.node].domain;
    const Coords ones = Coords::filled(domain.axes(), 1);
    const bool fixed = domain.same_as(Domain::fixed(domain.bound));
    const Coords part = (fixed ? store.split : Split(domain.bound, plan_.resources.ranks, ones, ones)).largest_part();
    return View::pitched_bytes(graph_[store.node].dtype, Box::whole(part).grown(store.margin, store.margin).shape());
  }

  bool place(StorePlan& store) {
    store.bytes = bytes_of_store(store);
    if (store.counterpart != none && &plan_.stores[store.counterpart] < &store) {
      store.place = plan_.stores[store.counterpart].place;
    } else {
      store.place =
          ledger_.best_place(store.bytes * (store.counterpart == none ? 1 : 2), store.first_stage, store.last_stage);
    }
    if (store.keeping.is_optional() && store.place == Place::scratch) {
      const Node& node = graph_[store.node];
      const double write_and_read = 2.0 * static_cast<double>(node.domain.bound.product() * bytes_of(node.dtype));
      if (bytes_to_remake(graph_, plan_, store.node) <= write_and_read) return false;
    }
    ledger_.take(store.place, store.bytes, store.first_stage, store.last_stage);
    return true;
  }

  /// Records are written once and read once, so they leave the device's memory to the loop. A file grows with its
  /// entries, which suits a large record that `until` may cut short.
  void place_record(StorePlan& store) {
    constexpr Index largest_guess = 64 << 20;
    const Node& node = graph_[store.node];
    const Node& value = graph_[node.kind.as<Node::Recorded>().value];
    const Coords ones = Coords::filled(value.domain.axes(), 1);
    const Split split = value.domain.is_open() && !value.is_replicated()
                            ? Split(value.domain.bound, plan_.resources.ranks, ones, ones).stacked(1)
                            : store.split;
    Coords part = value.is_replicated() ? node.domain.bound : split.largest_part();
    part[0] = node.domain.bound[0];
    store.bytes = View::pitched_bytes(node.dtype, part);
    const Place host = plan_.resources.on_gpu ? Place::host : Place::backend;
    const bool fits = 2 * store.bytes <= ledger_.room(host, store.first_stage, store.last_stage) &&
                      (!node.domain.is_open(0) || store.bytes <= largest_guess);
    store.place = fits ? host : Place::scratch;
    ledger_.take(store.place, store.bytes, store.first_stage, store.last_stage);
  }

  void place(TablePlan& table) {
    const Node& reduce = graph_[table.reduce];
    const bool is_keyed = reduce.has_pattern(SLABFLOW_KEYED);
    // Keyed state that needs more than this for each element goes to scratch.
    constexpr double keyed_bytes = 128;
    double row_bytes = is_keyed ? keyed_bytes : 0;
    for (const NodeId column : is_keyed ? std::vector<NodeId>{} : table.columns)
      row_bytes += static_cast<double>(column_row_bytes(reduce, graph_[column].kind.as<Node::Column>().number));
    if (is_keyed && plan_.resources.on_gpu && !reduce.lacks_cuda()) place_summary(table);
    double worst = row_bytes * std::ceil(static_cast<double>(reduce.domain.bound.product()) / plan_.resources.ranks);
    for (const Place place : {Place::backend, Place::host}) {
      if (is_keyed && place == Place::backend && plan_.resources.on_gpu) continue;
      const Index room = std::min(ledger_.room(place, table.first_stage, table.last_stage) / 2, largest_spool);
      const auto bytes = static_cast<Index>(std::min(worst, static_cast<double>(room)));
      (place == Place::backend ? table.backend_bytes : table.host_bytes) = bytes;
      ledger_.take(place, bytes, table.first_stage, table.last_stage);
      worst -= static_cast<double>(bytes);
    }
  }

  void place_summary(TablePlan& table) {
    const auto& operation =
        *static_cast<const KeyedOperation*>(graph_[table.reduce].invocation()->prepared.unstable.keyed);
    if (plan_.resources.ranks > 1 && !operation.can_spill()) return;
    // One that can spill leaves room for others.
    const Index room = ledger_.room(Place::backend, table.first_stage, table.last_stage);
    table.summary_bytes = operation.summary_bytes(operation.can_spill() ? room / 2 : room, table.used_results(graph_));
    ledger_.take(Place::backend, table.summary_bytes, table.first_stage, table.last_stage);
  }

  /// The bytes of each task's import, for a portion of this shape.
  std::vector<Index> imports_for(const Pass& pass, const Coords& portion) const {
    const std::vector<TaskExtents> extents = extents_for(graph_, pass, portion, true);
    std::vector<Index> bytes(extents.size());
    for (size_t i = 0; i < extents.size(); ++i) {
      if (pass.tasks[i].import) bytes[i] = View::pitched_bytes(graph_[pass.tasks[i].node].dtype, extents[i].room);
    }
    return bytes;
  }

  /// Gives the largest portion whose imports fit in `room`, or none if all portions together would fetch more than
  /// `most_excess` times what the whole part does.
  std::optional<Coords> portion_within(const Pass& pass, Index room, double most_excess = 2) const {
    const auto bytes = [&](const Coords& portion) {
      const std::vector<Index> each = imports_for(pass, portion);
      return static_cast<double>(std::reduce(each.begin(), each.end()));
    };
    const Coords part = pass.split.largest_part();
    const double whole = bytes(part);
    Coords portion = part;
    while (bytes(portion) > static_cast<double>(room)) {
      // Halving the longest axis keeps the runs long on both sides of a transpose. The last axis counts for less.
      std::optional<Coords> best;
      Index longest = 0;
      for (int axis = 0; axis < part.size(); ++axis) {
        Coords half = portion;
        half[axis] = round_up(ceil_div(portion[axis], 2), pass.granule[axis]);
        const Index length = portion[axis] * (axis + 1 < part.size() ? 4 : 1);
        const auto count = static_cast<double>(BoxGrid(Box::whole(part), half).size());
        if (half[axis] < portion[axis] && length > longest && count * bytes(half) < most_excess * whole)
          std::tie(best, longest) = std::pair(half, length);
      }
      if (!best) return std::nullopt;
      portion = *best;
    }
    return portion;
  }

  /// On the CPU, whole lines that come from other ranks are best computed while they are still in the cache. Messages
  /// must not get short for that.
  std::optional<Coords> cached_portion(const Pass& pass) const {
    // From 1 to 16 MiB, an FFT on 8 ranks of a Xeon exchanged twice as fast as with whole parts.
    constexpr Index bytes_of_thread = 4 << 20;
    constexpr Index least_message = 128 << 10;
    const Resources& resources = plan_.resources;
    if (resources.on_gpu || pass.granule.product() == 1) return std::nullopt;
    return portion_within(pass, std::max(resources.threads * bytes_of_thread, resources.ranks * least_message), 1.1);
  }

  void place_imports(Pass& pass, int stage) {
    pass.portion = pass.split.largest_part();
    if (pass.portion.product() == 0) pass.portion = Coords::filled(pass.domain.axes(), 1);
    if (!pass.has_imports()) return;
    const auto [first, last] = spans_[stage];
    const Index room = std::max(ledger_.room(Place::backend, first, last), ledger_.room(Place::host, first, last));
    // Half of the room is left to the blocks, and to other passes of a loop.
    if (portion_within(pass, room) != pass.portion)
      pass.portion = portion_within(pass, room / 2).value_or(pass.portion);
    if (const auto cached = cached_portion(pass); cached && cached->product() < pass.portion.product())
      pass.portion = *cached;
    const std::vector<Index> bytes = imports_for(pass, pass.portion);
    for (size_t i = 0; i < bytes.size(); ++i) {
      Task& task = pass.tasks[i];
      if (!task.import) continue;
      task.import_bytes = bytes[i];
      task.import = ledger_.best_place(task.import_bytes, first, last);
      ledger_.take(*task.import, task.import_bytes, first, last);
    }
  }

  const Graph& graph_;
  Plan& plan_;
  Ledger ledger_;
  std::vector<std::pair<int, int>> spans_;
};

}  // namespace

Box StorePlan::held(const Box& part, const Coords& shape) const {
  Box box = part.grown(margin, margin);
  for (int axis = 0; place != Place::backend && axis < shape.size(); ++axis) {
    // Only kernels need room for ghost cells.
    if (!wraps[axis]) box = box.with_range(axis, std::max<Index>(box.lo[axis], 0), std::min(box.hi[axis], shape[axis]));
  }
  return box;
}

PlaceBytes place_stores(const Graph& graph, PlaceBytes budget, std::set<NodeId>& not_kept, Plan& plan) {
  return Placer(graph, budget, plan).run(not_kept);
}

}  // namespace slabflow
