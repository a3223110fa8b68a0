#include "core/run/resume/checkpoints.hpp"

#include <fcntl.h>

#include "core/run/resume/saved_state.hpp"
#include "core/run/run_state.hpp"

namespace slabflow {
namespace {

namespace fs = std::filesystem;
constexpr double default_interval = 600;
constexpr double least_work_per_checkpoint = 50;

std::vector<std::string> files_named_in(const Record& record) {
  std::vector<std::string> names{WorkFolder::record_name, OutputPaths::partial_name, OutputPaths::spare_name};
  for (const auto& [key, root] : record.roots)
    std::ranges::transform(root.rows, std::back_inserter(names), &SavedPart::file);
  for (const auto& [key, loop] : record.loops) {
    for (const LoopProgress::State& state : loop.states)
      std::ranges::transform(state.parts, std::back_inserter(names), &SavedPart::file);
  }
  return names;
}

}  // namespace

std::string damage_in(const fs::path& folder) {
  return fmt::format("the checkpoint in {} is damaged; to start afresh, run without --resume", folder.string());
}

void check_length(const fs::path& folder, const SavedPart& part, Index element_bytes) {
  std::error_code missing;
  if (static_cast<Index>(fs::file_size(folder / part.file, missing)) < part.box.volume() * element_bytes)
    throw UserError(damage_in(folder));
}

Checkpoints::Checkpoints(RunState& state, CheckpointOptions options, fs::path folder, Record record,
                         const WatchedFiles& inputs)
    : state_(state),
      options_(std::move(options)),
      folder_(std::move(folder)),
      record_(std::move(record)),
      inputs_(inputs),
      remaining_(record_.serial == 0 ? Remaining::everything(state.plan)
                                     : Remaining::after(record_, state.graph, state.plan)),
      interval_(options_.seconds == 0 ? HUGE_VAL : options_.seconds.value_or(default_interval)),
      last_taken_(Meter::now()) {
  if (record_.serial > 0 && state.comm.rank() == 0) claim_folder();
}

RootProgress& Checkpoints::progress_of(const Root& root) { return record_.roots[key_of(state_.graph, root)]; }

bool Checkpoints::is_due() {
  const double now = Meter::now();
  if (state_.comm.rank() == 0 && now > next_look_) {
    state_.error.attempt([&] { inputs_.check(); });
    next_look_ = now + std::max(2.0, 100 * (Meter::now() - now));
  }
  return should_stop() || now - last_taken_ > interval_;
}

void Checkpoints::claim_folder() {
  if (state_.graph.outputs.empty() && !own_folder_) own_folder_.emplace(folder_, "the checkpoint " + folder_.string());
}

void Checkpoints::discard() {
  if (own_folder_) own_folder_->keep(false);
}

void Checkpoints::take() {
  const double start = Meter::now();
  const bool stops = state_.comm.all_reduce(should_stop() ? 1 : 0, Combine::max) == 1;
  state_.error.attempt([&] {
    state_.finish_lanes();
    if (state_.comm.rank() == 0) inputs_.check();
  });
  state_.comm.agree(state_.error.error());
  try {
    state_.comm.on_first_rank([&] { claim_folder(); });
  } catch (const AgreedError&) {
    // A job without outputs may run where it cannot write, or beside another run of itself.
    if (stops) throw;
    interval_ = HUGE_VAL;
    return;
  }

  forget_absence(folder_);
  save_loops();
  save_tables();
  record_.outputs = state_.outputs->record();
  ++record_.serial;
  state_.comm.on_first_rank([&] { publish(); });
  last_taken_ = Meter::now();
  if (!options_.seconds) interval_ = std::max(default_interval, least_work_per_checkpoint * (last_taken_ - start));
  if (stops)
    throw Stopped(fmt::format("stopped at about {:.0f}%, with a checkpoint in {}; --resume continues",
                              100 * record_.share, folder_.string()));
}

void Checkpoints::publish() {
  WorkFolder& folder = own_folder_ ? *own_folder_ : state_.outputs->first_folder();
  const fs::path draft = folder_ / "draft";
  write_file(draft, encode(record_));
  const File names(folder_, O_RDONLY | O_DIRECTORY);
  names.sync();
  fs::rename(draft, folder_ / WorkFolder::record_name);
  names.sync();
  folder.keep(true);
  state_.outputs->keep();
  folder.clear_but(files_named_in(record_));
}

std::string Checkpoints::next_file() { return fmt::format("part-{}", ++record_.serial); }

LoopProgress Checkpoints::scalars_of(const Loop& loop, Index rounds) const {
  LoopProgress progress{rounds, false, false, std::vector<LoopProgress::State>(loop.states.size())};
  for (size_t i = 0; i < loop.states.size(); ++i) {
    if (state_.graph[loop.states[i].current].is_replicated())
      progress.states[i].words = state_.values[loop.states[i].current].words();
  }
  return progress;
}

void Checkpoints::note_arrays_of(const Loop& loop, const std::string& key) {
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const auto store = state_.plan.store_of.find(loop.states[i].current);
    if (store != state_.plan.store_of.end()) unsaved_.push_back({key, i, store->second});
  }
}

/// A loop that is running is saved as its round found it.
void Checkpoints::save_loops() {
  for (const auto& [index, rounds] : state_.loops) {
    const Loop& loop = state_.graph.loops[index];
    const std::string key = key_of(state_.graph, loop.node);
    if (record_.loops.contains(key) && record_.loops[key].rounds == rounds) continue;
    record_.loops[key] = scalars_of(loop, rounds);
    note_arrays_of(loop, key);
  }
  for (const Unsaved& array : std::exchange(unsaved_, {}))
    record_.loops.at(array.loop).states[array.state] = save_store(state_, array.store, folder_, next_file());
}

void Checkpoints::save_tables() {
  for (const auto& [reduce, table] : state_.tables) {
    const auto progress = record_.roots.find(key_of(state_.graph, reduce));
    if (progress == record_.roots.end()) continue;
    const std::string name = next_file();
    Index bytes = 0;
    state_.comm.together([&, rows = table.get()] {
      bytes = rows->save(*state_.exchange_mover, folder_ / fmt::format("{}-{}", name, state_.comm.rank()));
    });
    const std::vector<std::vector<Index>> sizes = state_.comm.all_gather({&bytes, 1});
    for (int rank = 0; rank < state_.comm.size(); ++rank) {
      if (sizes[rank][0] > 0)
        progress->second.rows.push_back({fmt::format("{}-{}", name, rank), Box::whole({sizes[rank][0]})});
    }
    progress->second.has_rows = true;
  }
}

const LoopProgress* Checkpoints::enter_loop(int index) {
  const Loop& loop = state_.graph.loops[index];
  const auto found = record_.loops.empty() ? record_.loops.end() : record_.loops.find(key_of(state_.graph, loop.node));
  if (found == record_.loops.end()) return nullptr;
  for (size_t i = 0; i < loop.states.size(); ++i) {
    const NodeId current = loop.states[i].current;
    const LoopProgress::State& saved = found->second.states.at(i);
    if (state_.graph[current].is_replicated()) {
      state_.values[current].words() = saved.words;
    } else if (const int store = state_.plan.store_of.at(current);
               !found->second.finished || remaining_.read_stores[store]) {
      state_.comm.together([&] { state_.finish_lanes(); });
      restore_store(state_, store, folder_, saved);
    }
  }
  return &found->second;
}

void Checkpoints::leave_loop(int index, Index rounds, bool converged) {
  const Loop& loop = state_.graph.loops[index];
  const bool is_inner = !state_.loops.empty();
  if (is_inner && record_.loops.empty()) return;
  const std::string key = key_of(state_.graph, loop.node);
  if (is_inner) return static_cast<void>(record_.loops.erase(key));
  LoopProgress& progress = record_.loops[key];
  if (progress.finished) return;
  progress = scalars_of(loop, rounds);
  progress.finished = true;
  progress.converged = converged;
  note_arrays_of(loop, key);
}

/// What a long loop has left is saved before it is lost, if a later pass might need it again after a stop.
void Checkpoints::release_stores(int stage) {
  const auto ends = [&](const Unsaved& array) { return state_.plan.stores[array.store].last_stage < stage; };
  if (std::ranges::none_of(unsaved_, ends)) return;
  const auto later = std::span(state_.plan.stages).subspan(stage);
  const bool is_dear =
      std::ranges::count(later, Stage::Kind::pass, &Stage::kind) > 0 && Meter::now() - last_taken_ > interval_ / 2;
  if (state_.comm.all_reduce(is_dear ? 1 : 0, Combine::max) == 1) take();
  std::erase_if(unsaved_, ends);
}

}  // namespace slabflow
