#include "core/execute/roots.hpp"

#include "core/execute/read_back.hpp"

namespace slabflow {
namespace {

/// Gives the rows that a reduction is to add to, with those of an earlier run, or null if nothing needs any.
template <class Rows, class Clear>
Rows* bind_rows(const PassContext& run, const Journal& journal, NodeId reduce, RootProgress* progress,
                std::map<NodeId, std::unique_ptr<Rows>>& held, Clear&& clear) {
  const auto found = held.find(reduce);
  if (found == held.end() || run.rank.error.failed()) return nullptr;
  if (progress != nullptr && progress->complete && !progress->has_rows) {
    // Nothing that remains reads its rows.
    run.held.found.table_rows[reduce] = progress->row_count;
    held.erase(found);
    return nullptr;
  }
  Rows& rows = *found->second;
  clear(rows);
  if (progress == nullptr) return &rows;
  progress->has_rows = progress->complete;
  const std::filesystem::path& folder = journal.folder();
  run.rank.error.attempt([&] {
    for (size_t i = run.rank.comm.rank(); i < progress->rows.size(); i += run.rank.comm.size()) {
      check_length(folder, progress->rows[i], 1);
      if (!rows.restore(folder / progress->rows[i].file)) throw DamagedCheckpoint(folder);
    }
  });
  return &rows;
}

/// Between blocks, the main thread works on a summary.
ThreadResources main_thread_resources(const PassContext& run) {
  return {run.rank.device, *run.buffers.mover, run.buffers.mover->queue()};
}

void clear_summary(const PassContext& run, const BoundRoot& bound) {
  const Summary& summary = *bound.keyed->summary();
  run.lanes.finish();
  Queue& queue = main_thread_resources(run).queue;
  queue.fill(reinterpret_cast<Index*>(summary.data),
             bound.reduction->keyed()->cleared_bytes(summary) / Index{sizeof(Index)}, 0);
  queue.finish();
}

void open_summary(const PassContext& run, BoundRoot& bound) {
  const bool has_begun = bound.progress != nullptr && !bound.progress->done.empty();
  if (has_begun && (bound.progress->complete || !bound.reduction->keyed()->can_spill())) bound.keyed->close_summary();
  bound.reduction->use_summary(bound.keyed->summary());
  if (bound.keyed->summary() != nullptr) run.rank.error.attempt([&] { clear_summary(run, bound); });
}

/// Gives the length if the results can come from the summary. Otherwise all of the state is in rows afterwards.
std::optional<Index> finish_summary(const PassContext& run, BoundRoot& bound) {
  if (bound.keyed->summary() == nullptr) return std::nullopt;
  std::optional<Index> length;
  run.rank.error.attempt([&] {
    if (run.rank.comm.size() == 1 && !bound.keyed->has_rows())
      length = bound.reduction->finish_summary(main_thread_resources(run));
    if (!length) bound.reduction->spill(main_thread_resources(run));
  });
  if (!length) bound.keyed->close_summary();
  return length;
}

void bind_rows(const PassContext& run, const Journal& journal, NodeId reduce, BoundRoot& bound) {
  bound.table = bind_rows(run, journal, reduce, bound.progress, run.held.tables, [](Table& table) { table.clear(); });
  bound.keyed = bind_rows(run, journal, reduce, bound.progress, run.held.keyed, [&](KeyedState& state) {
    state.begin(bound.reduction->keyed());
    bound.reduction->emit_to(state);
  });
  if (bound.keyed != nullptr) open_summary(run, bound);
}

void bind_reduction(const PassContext& run, const Journal& journal, NodeId id, BoundRoot& bound) {
  const Node& node = run.graph[id];
  bound.reduction.emplace(node, run.held.known_values());
  bound.carry = &run.held.carries[id];
  *bound.carry = node.kind.as<Node::Reduce>().round > 0 ? run.held.carries.at(node.after[0])
                                                        : std::vector<Index>(bound.reduction->signature().carry_words);
  if (!bound.earlier.empty() && std::ssize(bound.earlier) != bound.reduction->signature().state_words)
    throw DamagedCheckpoint(journal.folder());
}

std::vector<Index> state_of_rank(const PassContext& run, size_t index, int lanes, const BoundRoot& bound) {
  const Operator& reduction = *bound.reduction;
  std::vector<Index> total(reduction.signature().state_words, reduction.identity());
  run.rank.error.attempt([&] {
    for (int lane = 0; lane < lanes; ++lane) reduction.merge(total.data(), run.lanes[lane].state_of(index).data());
  });
  return total;
}

std::vector<Index> merged_state(const PassContext& run, size_t index, int lanes, const BoundRoot& bound) {
  const Operator& reduction = *bound.reduction;
  std::vector<Index> total = state_of_rank(run, index, lanes, bound);
  if (reduction.signature().merge == SLABFLOW_MERGE_CUSTOM) {
    run.rank.comm.all_reduce(
        total, [&](Index* into, const Index* from) { run.rank.error.attempt([&] { reduction.merge(into, from); }); });
  } else {
    run.rank.comm.all_reduce(total,
                             std::array{Combine::sum, Combine::min, Combine::max}.at(reduction.signature().merge));
  }
  if (!bound.earlier.empty()) run.rank.error.attempt([&] { reduction.merge(total.data(), bound.earlier.data()); });
  return total;
}

/// Over all that any rank has done, in this run or an earlier one.
std::vector<Index> words_so_far(const PassContext& run, const Root& root, size_t index, int lanes, BoundRoot& bound) {
  if (root.kind.is<Root::ToReduce>()) return merged_state(run, index, lanes, bound);
  if (root.kind.is<Root::ToFile>()) {
    const auto earlier = static_cast<uint64_t>(bound.earlier.empty() ? 0 : bound.earlier[0]);
    return {static_cast<Index>(earlier + run.rank.comm.wrapping_sum(bound.checksum))};
  }
  run.rank.comm.all_reduce(bound.gathered.words(), Combine::bitwise_or);
  return bound.gathered.words();
}

void count_rows(const PassContext& run, const Journal& journal, NodeId id, BoundRoot& bound) {
  const Index rows = run.held.found.table_rows[id] = bound.table->number_rows(run.rank.comm);
  RootProgress* progress = bound.progress;
  if (progress == nullptr) return;
  if (progress->complete && rows != progress->row_count) throw DamagedCheckpoint(journal.folder()).agreed();
  // A checkpoint in the middle of the pass has saved only the rows until then.
  if (!progress->complete) progress->has_rows = false;
  progress->row_count = rows;
}

/// `length` is the state of the reduction.
void regroup_rows(const PassContext& run, NodeId id, Index& length, BoundRoot& bound) {
  RootProgress* progress = bound.progress;
  if (progress == nullptr || !progress->complete) {
    const std::optional<Index> settled = finish_summary(run, bound);
    length = settled ? *settled : bound.keyed->regroup(std::max<Index>(length, 0));
    if (progress != nullptr) *progress = {.done = {}, .words = {}, .rows = {}, .row_count = length};
  }
  if (run.graph[id].invocation()->prepared.unstable.found_axes != 0) run.held.found.table_rows[id] = length;
}

void conclude_reduction(const PassContext& run, const Journal& journal, NodeId id, std::vector<Index>& total,
                        BoundRoot& bound) {
  if (bound.keyed != nullptr) regroup_rows(run, id, total[0], bound);
  if (bound.table != nullptr) count_rows(run, journal, id, bound);
  run.rank.error.attempt([&] { keep_results(run, id, *bound.reduction, total); });
  run.rank.agree();
}

}  // namespace

void bind_root(const PassContext& run, Journal& journal, const Pass& pass, size_t index, const BoxSet& own_parts,
               BoundRoot& bound) {
  const Root& root = pass.roots[index];
  const Node& node = run.graph[root.node];
  if (root.record != no_node)
    bound.entry = run.held.loops.back().second / run.graph[root.record].kind.as<Node::Recorded>().every;
  if (root.kind.is<Root::ToStore>()) {
    bound.store = run.held.stores[root.store()].get();
    if (journal.can_skip(root.store())) bound.done = own_parts;
    return;
  }
  bound.progress = journal.progress_of(root);
  if (bound.progress != nullptr) {
    bound.earlier = bound.progress->words;
    const auto meets = [&](const Box& done) {
      return std::ranges::any_of(own_parts,
                                 [&](const Box& part) { return !intersection(root.box_in(part), done).empty(); });
    };
    std::ranges::copy_if(bound.progress->done, std::back_inserter(bound.done), meets);
  }
  if (root.kind.is<Root::ToFile>()) {
    bound.sink = run.sinks[root.kind.as<Root::ToFile>().output];
    if (root.record == no_node) bound.sink->begin(root.kind.as<Root::ToFile>().entry, root.saved_in(run.graph));
    if (!bound.earlier.empty())
      check_written(run, journal, root, bound.progress->done, static_cast<uint64_t>(bound.earlier[0]));
  }
  if (root.kind.is<Root::ToReduce>() && Totals::is_trusted(node))
    return alike_on_all_ranks(run, [&] { bind_reduction(run, journal, root.node, bound); });
  run.rank.error.attempt([&] {
    if (root.kind.is<Root::ToReduce>()) bind_reduction(run, journal, root.node, bound);
    if (!root.kind.is<Root::ToGather>()) return;
    bound.gathered = HostArray(node.dtype, node.domain.shape);
    if (!bound.earlier.empty()) bound.gathered.words() = bound.earlier;
  });
  if (root.kind.is<Root::ToReduce>()) bind_rows(run, journal, root.node, bound);
}

void record_root(const PassContext& run, const Pass& pass, size_t index, int lanes, const BoxSet& own_done,
                 BoundRoot& bound) {
  if (bound.progress == nullptr) return;
  if (bound.keyed != nullptr && bound.keyed->summary() != nullptr) {
    if (!bound.reduction->keyed()->can_spill()) return;
    run.rank.error.attempt([&] {
      run.lanes.finish();
      bound.reduction->spill(main_thread_resources(run));
      clear_summary(run, bound);
    });
  }
  BoxSet& done = bound.progress->done;
  BoxSet own;
  for (const Box& box : own_done) own.push_back(pass.roots[index].box_in(box));
  std::erase_if(own, [](const Box& box) { return box.empty(); });
  std::ranges::copy(gathered(run.rank.comm, without(own, done), pass.domain.axes()), std::back_inserter(done));
  done = coalesced(std::move(done));
  bound.progress->words = words_so_far(run, pass.roots[index], index, lanes, bound);
}

void conclude_root(const PassContext& run, const Journal& journal, const Pass& pass, size_t index, int lanes,
                   BoundRoot& bound, Totals& totals) {
  const Root& root = pass.roots[index];
  if (root.kind.is<Root::ToStore>()) return;
  if (root.kind.is<Root::ToReduce>() && Totals::takes(run.graph[root.node]))
    return totals.add(root.node, bound, state_of_rank(run, index, lanes, bound), Box::whole(pass.domain.shape));
  std::vector<Index> words = words_so_far(run, root, index, lanes, bound);
  if (root.record != no_node) {
    run.held.entry_checksums[{root.kind.as<Root::ToFile>().output, root.kind.as<Root::ToFile>().entry}] =
        static_cast<uint64_t>(words[0]);
  } else if (root.kind.is<Root::ToFile>()) {
    const auto checksum = static_cast<uint64_t>(words[0]);
    run.held.checksums[{root.kind.as<Root::ToFile>().output, root.kind.as<Root::ToFile>().entry}] = checksum;
    bound.sink->end(root.kind.as<Root::ToFile>().entry, checksum);
  } else if (root.kind.is<Root::ToGather>()) {
    run.held.values[root.node] = std::move(bound.gathered);
  } else {
    conclude_reduction(run, journal, root.node, words, bound);
  }
  if (bound.progress == nullptr) return;
  bound.progress->done = {root.box_in(Box::whole(pass.domain.shape))};
  bound.progress->complete = true;
  bound.progress->words = std::move(words);
}

}  // namespace slabflow
