#include "core/run/roots.hpp"

#include "core/run/checksum.hpp"

namespace slabflow {
namespace {

void bind_table(RunState& state, NodeId reduce, BoundRoot& bound) {
  const auto table = state.tables.find(reduce);
  if (table == state.tables.end()) return;
  RootProgress* progress = bound.progress;
  if (progress != nullptr && progress->complete && !progress->has_rows) {
    // Nothing that remains reads its rows.
    state.found.table_rows[reduce] = progress->row_count;
    state.tables.erase(table);
    return;
  }
  bound.table = table->second.get();
  bound.table->clear();
  if (progress == nullptr) return;
  progress->has_rows = progress->complete;
  const std::filesystem::path& folder = state.checkpoints->folder();
  state.error.attempt([&] {
    for (size_t i = state.comm.rank(); i < progress->rows.size(); i += state.comm.size()) {
      check_length(folder, progress->rows[i], 1);
      if (!bound.table->restore(folder / progress->rows[i].file)) throw UserError(damage_in(folder));
    }
  });
}

void bind_reduction(RunState& state, NodeId id, BoundRoot& bound) {
  const Node& node = state.graph[id];
  bound.reduction.emplace(node, state.known_values());
  bound.carry = &state.carries[id];
  *bound.carry =
      node.number > 0 ? state.carries.at(node.after[0]) : std::vector<Index>(bound.reduction->signature().carry_words);
  if (!bound.earlier.empty() && std::ssize(bound.earlier) != bound.reduction->signature().state_words)
    throw UserError(damage_in(state.checkpoints->folder()));
}

std::vector<Index> merged_state(RunState& state, size_t index, int lanes, const BoundRoot& bound) {
  const Operator& reduction = *bound.reduction;
  std::vector<Index> total(reduction.signature().state_words, reduction.identity());
  state.error.attempt([&] {
    for (int lane = 0; lane < lanes; ++lane) reduction.merge(total.data(), state.lanes[lane]->state_of(index).data());
  });
  if (reduction.signature().merge == SLABFLOW_MERGE_CUSTOM) {
    state.comm.all_reduce(
        total, [&](Index* into, const Index* from) { state.error.attempt([&] { reduction.merge(into, from); }); });
  } else {
    state.comm.all_reduce(total, std::array{Combine::sum, Combine::min, Combine::max}.at(reduction.signature().merge));
  }
  if (!bound.earlier.empty()) state.error.attempt([&] { reduction.merge(total.data(), bound.earlier.data()); });
  return total;
}

/// Over all that any rank has done, in this run or an earlier one.
std::vector<Index> words_so_far(RunState& state, const Root& root, size_t index, int lanes, BoundRoot& bound) {
  if (root.kind == Root::Kind::reduce) return merged_state(state, index, lanes, bound);
  if (root.kind == Root::Kind::output) {
    const auto earlier = static_cast<uint64_t>(bound.earlier.empty() ? 0 : bound.earlier[0]);
    return {static_cast<Index>(earlier + sum_over_ranks(state.comm, bound.checksum))};
  }
  state.comm.all_reduce(bound.gathered.words(), Combine::bitwise_or);
  return bound.gathered.words();
}

void count_rows(RunState& state, NodeId id, BoundRoot& bound) {
  const Index rows = state.found.table_rows[id] = bound.table->number_rows(state.comm);
  RootProgress* progress = bound.progress;
  if (progress == nullptr) return;
  if (progress->complete && rows != progress->row_count)
    throw AgreedError(damage_in(state.checkpoints->folder()), true);
  // A checkpoint in the middle of the pass has saved only the rows until then.
  if (!progress->complete) progress->has_rows = false;
  progress->row_count = rows;
}

void conclude_reduction(RunState& state, NodeId id, const std::vector<Index>& total, BoundRoot& bound) {
  if (bound.table != nullptr) count_rows(state, id, bound);
  state.error.attempt([&] {
    std::vector<HostArray> results = bound.reduction->finish(total.data(), bound.carry->data(), state.notes[id]);
    for (size_t i = 0; i < state.graph[id].results.size(); ++i)
      state.values[state.graph[id].results[i]] = std::move(results[i]);
  });
  state.comm.agree(state.error.error());
}

}  // namespace

void bind_root(RunState& state, const Pass& pass, size_t index, const BoxSet& own_parts, BoundRoot& bound) {
  const Root& root = pass.roots[index];
  const Node& node = state.graph[root.node];
  if (root.kind == Root::Kind::store) {
    bound.store = state.stores[root.store].get();
    if (state.loops.empty() && state.checkpoints->remaining().idle_stores[root.store]) bound.done = own_parts;
    return;
  }
  if (state.loops.empty()) {
    bound.progress = &state.checkpoints->progress_of(root);
    bound.earlier = bound.progress->words;
    const auto meets = [&](const Box& done) {
      return std::ranges::any_of(own_parts, [&](const Box& part) { return !intersection(part, done).empty(); });
    };
    std::ranges::copy_if(bound.progress->done, std::back_inserter(bound.done), meets);
  }
  if (root.kind == Root::Kind::output) {
    bound.sink = &state.outputs->sink(root.output);
    bound.sink->begin(root.entry, state.graph.outputs[root.output].spec.arrays[root.entry]);
  }
  state.error.attempt([&] {
    if (root.kind == Root::Kind::reduce) bind_reduction(state, root.node, bound);
    if (root.kind != Root::Kind::gather) return;
    bound.gathered = HostArray(node.dtype, node.domain.shape);
    if (!bound.earlier.empty()) bound.gathered.words() = bound.earlier;
  });
  if (root.kind == Root::Kind::reduce) bind_table(state, root.node, bound);
}

void record_root(RunState& state, const Pass& pass, size_t index, int lanes, const BoxSet& own_done, BoundRoot& bound) {
  if (bound.progress == nullptr) return;
  BoxSet& done = bound.progress->done;
  std::ranges::copy(gathered(state.comm, without(own_done, done), pass.domain.axes()), std::back_inserter(done));
  done = coalesced(std::move(done));
  bound.progress->words = words_so_far(state, pass.roots[index], index, lanes, bound);
}

void conclude_root(RunState& state, const Pass& pass, size_t index, int lanes, BoundRoot& bound) {
  const Root& root = pass.roots[index];
  if (root.kind == Root::Kind::store) return;
  std::vector<Index> words = words_so_far(state, root, index, lanes, bound);
  if (root.kind == Root::Kind::output) {
    const auto checksum = static_cast<uint64_t>(words[0]);
    state.checksums[checksum_name(state.graph, root.output, root.entry)] = checksum;
    bound.sink->end(root.entry, checksum);
  } else if (root.kind == Root::Kind::gather) {
    state.values[root.node] = std::move(bound.gathered);
  } else {
    conclude_reduction(state, root.node, words, bound);
  }
  if (bound.progress == nullptr) return;
  bound.progress->done = {Box::whole(pass.domain.shape)};
  bound.progress->complete = true;
  bound.progress->words = std::move(words);
}

}  // namespace slabflow
