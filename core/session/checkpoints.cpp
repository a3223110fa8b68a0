#include "core/session/checkpoints.hpp"

#include "core/checkpoint/record_file.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;
constexpr double default_interval = 600;
constexpr double least_work_per_checkpoint = 50;

}  // namespace

Checkpoints::Checkpoints(const PassContext& run, CheckpointSetup setup)
    : run_(run),
      outputs_(setup.outputs),
      options_(std::move(setup.options)),
      folder_(std::move(setup.folder)),
      record_(std::move(setup.record)),
      inputs_(setup.inputs),
      remaining_(record_.serial == 0 ? Remaining::everything(run.plan)
                                     : Remaining::after(record_, run.graph, run.plan)),
      interval_(options_.seconds == 0 ? HUGE_VAL : options_.seconds.value_or(default_interval)),
      last_taken_(Meter::now()) {
  if (record_.serial > 0 && run.rank.comm.rank() == 0) claim_folder();
}

RootProgress* Checkpoints::progress_of(const Root& root) {
  return run_.held.loops.empty() ? &record_.roots[key_of(run_.graph, root)] : nullptr;
}

SpreadArray Checkpoints::array_in(int store) const {
  const StorePlan& plan = run_.plan.stores[store];
  const Node& node = run_.graph[plan.node];
  return {node.dtype, node.domain.shape, [&](int rank) { return plan.split.part(rank); },
          run_.held.stores[store].get()};
}

SpreadArray Checkpoints::entries_in(int store, Index first, Index rounds) const {
  SpreadArray array = array_in(store);
  const Node& node = run_.graph[run_.plan.stores[store].node];
  const Index end = rounds / node.kind.as<Node::Recorded>().every;
  array.part = [=, whole = array.part](int rank) -> std::optional<Box> {
    const std::optional<Box> part = whole(rank);
    return part && first < end ? std::optional(part->with_range(0, first, end)) : std::nullopt;
  };
  return array;
}

bool Checkpoints::is_due() {
  const double now = Meter::now();
  if (run_.rank.comm.rank() == 0 && now > next_look_) {
    run_.rank.error.attempt([&] { inputs_.check(); });
    next_look_ = now + std::max(2.0, 100 * (Meter::now() - now));
  }
  return should_stop() || now - last_taken_ > interval_;
}

void Checkpoints::claim_folder() {
  if (run_.graph.outputs.empty() && !own_folder_) own_folder_.emplace(folder_, "the checkpoint " + folder_.string());
}

void Checkpoints::discard() {
  if (own_folder_) own_folder_->keep(false);
}

void Checkpoints::take_checkpoint() {
  const double start = Meter::now();
  const bool stops = run_.rank.comm.all_reduce(should_stop() ? 1 : 0, Combine::max) == 1;
  run_.rank.error.attempt([&] {
    run_.lanes.finish();
    if (run_.rank.comm.rank() == 0) inputs_.check();
  });
  run_.rank.agree();
  if (stops && !options_.saves_on_stop) throw Stopped("the run was stopped");
  try {
    run_.rank.comm.on_first_rank([&] { claim_folder(); });
  } catch (const AgreedError&) {
    // A job without outputs may run where it cannot write, or beside another run of itself.
    if (stops) throw;
    interval_ = HUGE_VAL;
    return;
  }

  forget_absence(folder_);
  save_loops();
  save_tables();
  record_.outputs = outputs_.record();
  ++record_.serial;
  run_.rank.comm.on_first_rank([&] {
    write_record(record_, own_folder_ ? *own_folder_ : outputs_.first_folder(), folder_);
    outputs_.keep();
  });
  last_taken_ = Meter::now();
  if (!options_.seconds) interval_ = std::max(default_interval, least_work_per_checkpoint * (last_taken_ - start));
  if (stops)
    throw Stopped(fmt::format("stopped at about {:.0f}%, with a checkpoint in {}; --resume continues",
                              100 * record_.share, folder_.string()));
}

std::string Checkpoints::next_file() { return fmt::format("part-{}", ++record_.serial); }

LoopProgress& Checkpoints::note_loop(int index, Index rounds) {
  const Loop& loop = run_.graph.loops[index];
  const std::string key = key_of(run_.graph, loop.node);
  LoopProgress& progress = record_.loops[key];
  progress.rounds = rounds;
  progress.states.assign(loop.states.size(), {});
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const NodeId current = loop.states[i].current;
    if (run_.graph[current].is_replicated()) {
      progress.states[i].words = run_.held.values[current].words();
    } else {
      unsaved_.push_back({key, i, run_.plan.store_of.at(current)});
    }
  }
  for (const NodeId record : loop.records) {
    if (run_.plan.store_of.contains(record)) unsaved_.push_back({key, std::nullopt, run_.plan.store_of.at(record)});
  }
  for (const Root* root : records_written_by(run_.plan, loop)) {
    const Root::ToFile& file = root->kind.as<Root::ToFile>();
    progress.records[key_of(run_.graph, *root)].words = {
        static_cast<Index>(run_.held.checksums[{file.output, file.entry}])};
  }
  return progress;
}

/// Each checkpoint adds only the entries that the ones before do not have.
void Checkpoints::save_entries(LoopProgress& loop, int store) {
  LoopProgress::State& saved = loop.records[run_.graph[run_.plan.stores[store].node].label];
  const LoopProgress::State more =
      save_array(run_.rank, run_.buffers, entries_in(store, saved.entries(), loop.rounds), folder_, next_file());
  saved.words = {wrapping_add(saved.words.empty() ? 0 : saved.words[0], more.words[0])};
  std::ranges::copy(more.parts, std::back_inserter(saved.parts));
}

/// A loop that is running is saved as its round found it.
void Checkpoints::save_loops() {
  for (const auto& [index, rounds] : run_.held.loops) {
    const auto saved = record_.loops.find(key_of(run_.graph, run_.graph.loops[index].node));
    if (saved == record_.loops.end() || saved->second.rounds != rounds) note_loop(index, rounds);
  }
  for (const Unsaved& array : std::exchange(unsaved_, {})) {
    LoopProgress& loop = record_.loops.at(array.loop);
    if (array.state) {
      loop.states[*array.state] = save_array(run_.rank, run_.buffers, array_in(array.store), folder_, next_file());
    } else {
      save_entries(loop, array.store);
    }
  }
}

void Checkpoints::save_rows(RootProgress& progress, const std::function<Index(const fs::path&)>& save) {
  const std::string name = next_file();
  Index bytes = 0;
  run_.rank.comm.together([&] { bytes = save(folder_ / fmt::format("{}-{}", name, run_.rank.comm.rank())); });
  const std::vector<std::vector<Index>> sizes = run_.rank.comm.all_gather({&bytes, 1});
  for (int rank = 0; rank < run_.rank.comm.size(); ++rank) {
    if (sizes[rank][0] > 0) progress.rows.push_back({fmt::format("{}-{}", name, rank), Box::whole({sizes[rank][0]})});
  }
  progress.has_rows = true;
}

/// A table adds the rows that are new. Keyed state combines its rows, and so replaces what it has saved.
void Checkpoints::save_tables() {
  for (const auto& [reduce, table] : run_.held.tables) {
    const auto progress = record_.roots.find(key_of(run_.graph, reduce));
    if (progress == record_.roots.end()) continue;
    save_rows(progress->second,
              [&, rows = table.get()](const fs::path& path) { return rows->save(*run_.buffers.mover, path); });
  }
  for (const auto& [reduce, state] : run_.held.keyed) {
    const auto progress = record_.roots.find(key_of(run_.graph, reduce));
    if (progress == record_.roots.end() || (progress->second.complete && progress->second.has_rows)) continue;
    // A summary that is finished has no rows, so a resumed run that needs it makes it again.
    if (progress->second.complete && state->summary() != nullptr) continue;
    progress->second.rows.clear();
    save_rows(progress->second, [rows = state.get()](const fs::path& path) { return rows->save(path); });
  }
}

const LoopProgress* Checkpoints::enter_loop(int index) {
  const Loop& loop = run_.graph.loops[index];
  const auto found = record_.loops.empty() ? record_.loops.end() : record_.loops.find(key_of(run_.graph, loop.node));
  if (found == record_.loops.end()) return nullptr;
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const NodeId current = loop.states[i].current;
    const LoopProgress::State& saved = found->second.states.at(i);
    if (run_.graph[current].is_replicated()) {
      run_.held.values[current].words() = saved.words;
    } else if (const int store = run_.plan.store_of.at(current);
               !found->second.finished || remaining_.read_stores[store]) {
      run_.rank.comm.together([&] { run_.lanes.finish(); });
      restore_array(run_.rank, run_.buffers, array_in(store), folder_, saved);
    }
  }
  for (const NodeId record : loop.records) {
    const auto store = run_.plan.store_of.find(record);
    if (store == run_.plan.store_of.end() || (found->second.finished && !remaining_.read_stores[store->second]))
      continue;
    restore_array(run_.rank, run_.buffers, entries_in(store->second, 0, found->second.rounds), folder_,
                  found->second.records.at(run_.graph[record].label));
  }
  for (const Root* root : records_written_by(run_.plan, loop)) {
    const Root::ToFile& file = root->kind.as<Root::ToFile>();
    run_.held.checksums[{file.output, file.entry}] =
        static_cast<uint64_t>(found->second.records.at(key_of(run_.graph, *root)).words.at(0));
  }
  return &found->second;
}

void Checkpoints::leave_loop(int index, Index rounds, bool converged) {
  const Loop& loop = run_.graph.loops[index];
  const bool is_inner = !run_.held.loops.empty();
  if (is_inner && record_.loops.empty()) return;
  const std::string key = key_of(run_.graph, loop.node);
  if (is_inner) return static_cast<void>(record_.loops.erase(key));
  if (record_.loops[key].finished) return;
  LoopProgress& progress = note_loop(index, rounds);
  progress.finished = true;
  progress.converged = converged;
}

/// The results of a finished loop are saved before their stores are freed, if passes remain and half the interval has
/// gone by. A run that stops later then need not repeat the loop.
void Checkpoints::release_stores(int stage) {
  const auto ends = [&](const Unsaved& array) { return run_.plan.stores[array.store].last_stage < stage; };
  if (std::ranges::none_of(unsaved_, ends)) return;
  const auto later = std::span(run_.plan.stages).subspan(stage);
  const bool is_worth_saving =
      std::ranges::count(later, Stage::Kind::pass, &Stage::kind) > 0 && Meter::now() - last_taken_ > interval_ / 2;
  if (run_.rank.comm.all_reduce(is_worth_saving ? 1 : 0, Combine::max) == 1) take_checkpoint();
  std::erase_if(unsaved_, ends);
}

}  // namespace slabflow
