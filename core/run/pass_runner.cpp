#include "core/run/pass_runner.hpp"

#include "core/run/roots.hpp"

namespace slabflow {
namespace {

using namespace std::chrono_literals;

/// Work of this many blocks on one lane is too short to be worth a thread that can be watched.
constexpr Index most_unwatched_blocks = 16;

Index count_blocks(const std::vector<BoxGrid>& work) {
  Index count = 0;
  for (const BoxGrid& grid : work) count += grid.size();
  return count;
}

/// Blocks follow the chunks of the input: they begin where those do, and finish one before they begin the next.
void add_blocks(const Pass& pass, const Box& box, std::vector<BoxGrid>& work) {
  constexpr Index most_cells = 1 << 16;
  Coords anchor = box.lo;
  Coords cell = box.shape();
  for (int axis = 0; axis < box.axes(); ++axis) {
    if (pass.block[axis] >= box.extent(axis)) continue;
    anchor[axis] = round_down(box.lo[axis], pass.preferred_granule[axis]);
    cell[axis] = std::max(pass.block[axis], pass.preferred_granule[axis]);
  }
  const BoxGrid blocks(box, pass.block, anchor);
  const BoxGrid cells(box, cell, anchor);
  if (cells.size() >= blocks.size() || cells.size() > most_cells) return work.push_back(blocks);
  for (Index i = 0; i < cells.size(); ++i) work.emplace_back(cells[i], pass.block);
}

bool has_outputs(const Pass& pass) { return std::ranges::count(pass.roots, Root::Kind::output, &Root::kind) > 0; }

}  // namespace

PassRunner::PassRunner(RunState& state, int index)
    : state_(state), pass_(state.plan.passes[index]), idle_(state.checkpoints->remaining().idle_passes[index]) {
  if (idle_) return;
  const Pass& pass = pass_;
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    const Task& task = pass.tasks[i];
    const Node& node = state.graph[task.node];
    if (task.origin == Task::Origin::column) columns_[i] = state.tables.at(node.after[0])->column(node);
    const bool has_halo = std::ranges::count(task.halo, 0) != task.halo.size();
    const bool fills_margin =
        task.origin == Task::Origin::store && has_halo && (state.comm.size() > 1 || task.periodic.any());
    if (task.import || fills_margin) plan_import(i);
  }
  overlaps_ = state.comm.size() > 1 && !imports_.empty() && pass.granule.product() == 1 && !has_outputs(pass) &&
              std::ranges::none_of(pass.tasks, [](const Task& task) { return task.import.has_value(); });
  divide_work();
}

std::vector<Box> PassRunner::parts_of(int rank) const {
  if (pass_.table != no_node) return state_.tables.at(pass_.table)->parts(rank, pass_.domain.shape);
  return pass_.split.parts(rank);
}

void PassRunner::plan_import(size_t task) {
  const Task& wanted = pass_.tasks[task];
  const Node& node = state_.graph[wanted.node];
  Redistribution what{node.dtype, node.domain.shape, {}, {}, !wanted.import};
  what.held = [&](int rank) {
    if (wanted.origin == Task::Origin::column) return state_.tables.at(node.after[0])->parts(rank, node.domain.shape);
    if (wanted.origin == Task::Origin::file)
      return std::vector{state_.distributed_inputs.at(node.source->info().dataset).boxes[rank]};
    return state_.plan.stores[wanted.store].split.parts(rank);
  };
  what.wanted = [&](int rank) -> std::optional<Box> {
    const std::optional<Box> part = pass_.split.part(rank);
    if (!part) return std::nullopt;
    const TaskRegion region = regions_for(state_.graph, pass_, *part)[task];
    return region.needed ? std::optional(region.box) : std::nullopt;
  };
  Import import{task, Exchange(what, state_.comm.rank(), state_.comm.size(), state_.plan.staging_bytes), nullptr};
  if (const std::optional<Box> box = what.wanted(state_.comm.rank()); box && wanted.import) {
    import.store = std::make_unique<Store>(state_.device, *wanted.import, node.dtype, *box, state_.scratch);
  }
  imports_.push_back(std::move(import));
}

void PassRunner::divide_work() {
  for (const Box& part : parts_of(state_.comm.rank())) {
    Box interior = part;
    for (const Import& import : imports_) {
      const Task& task = pass_.tasks[import.task];
      for (int axis = 0; overlaps_ && axis < part.axes(); ++axis) {
        if (part.lo[axis] > 0 || task.periodic[axis])
          interior.lo[axis] = std::max(interior.lo[axis], part.lo[axis] + task.halo[axis]);
        if (part.hi[axis] < pass_.domain.shape[axis] || task.periodic[axis]) {
          interior.hi[axis] = std::min(interior.hi[axis], part.hi[axis] - task.halo[axis]);
        }
      }
    }
    if (overlaps_ && !interior.empty()) interior_.emplace_back(interior, pass_.block);
    for (const Box& box : overlaps_ ? difference(part, interior) : std::vector{part}) add_blocks(pass_, box, rest_);
  }
  lane_count_ =
      static_cast<int>(std::clamp<Index>(std::max(count_blocks(interior_), count_blocks(rest_)), 1, pass_.lanes));
}

void PassRunner::run(bool testing, const Progress& progress) {
  const TraceRange range("pass");
  BoundPass bound{state_.graph, pass_, testing, std::vector<BoundTask>(pass_.tasks.size()),
                  std::vector<BoundRoot>(pass_.roots.size())};
  elements_done_ = 0;
  const BoxSet own_parts = idle_ || !state_.loops.empty() ? BoxSet{} : parts_of(state_.comm.rank());
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    bound.roots[i].active = testing || !pass_.roots[i].test_only;
    if (bound.roots[i].active) bind_root(state_, pass_, i, own_parts, bound.roots[i]);
  }
  state_.error.attempt([&] {
    if (idle_) return;
    bind_tasks(bound);
    prepare_lanes(bound);
  });

  next_block_ = 0;
  if (overlaps_) start(interior_);
  exchange();
  if (overlaps_) supervise(bound, interior_, progress);
  next_block_ = 0;
  if (idle_) state_.comm.agree(state_.error.error());
  if (!idle_) start(rest_);
  if (!idle_) supervise(bound, rest_, progress);

  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    if (bound.roots[i].active) conclude_root(state_, pass_, i, idle_ ? 0 : lane_count_, bound.roots[i]);
  }
}

void PassRunner::bind_tasks(BoundPass& bound) {
  // What only `until` needs may depend on values that this round has not made.
  std::vector<bool> needed(pass_.tasks.size());
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    for (const Task::Input& input : pass_.roots[i].inputs)
      needed[input.task] = needed[input.task] || bound.roots[i].active;
  }
  for (size_t i = 0; i < pass_.tasks.size(); ++i) {
    const Task& task = pass_.tasks[i];
    BoundTask& own = bound.tasks[i];
    if (!needed[i]) continue;
    for (const Task::Input& input : task.inputs) needed[input.task] = true;
    if (task.origin == Task::Origin::computed) own.kernel.emplace(state_.graph, pass_, task, state_.known_values());
    if (task.origin == Task::Origin::replica) own.value = &state_.values[task.node];
    if (task.origin == Task::Origin::store) own.holder = state_.stores[task.store].get();
    if (task.origin == Task::Origin::column) own.holder = columns_.at(i).get();
  }
  for (const Import& import : imports_) {
    if (pass_.tasks[import.task].import) bound.tasks[import.task].holder = import.store.get();
  }
}

void PassRunner::prepare_lanes(BoundPass& bound) {
  std::vector<std::unique_ptr<Lane>>& lanes = state_.lanes;
  // The first lane may still be at work on the pass before, which others must wait for.
  if (!lanes.empty() && (lane_count_ > 1 || !imports_.empty())) lanes[0]->queue().finish();
  while (std::ssize(lanes) < lane_count_)
    lanes.push_back(std::make_unique<Lane>(state_.device, state_.meter, state_.plan.staging_bytes));
  if (state_.arena_bytes < lane_count_ * pass_.arena_bytes) {
    lanes[0]->queue().finish();
    state_.arena.reset();
    state_.arena_bytes = 0;
    state_.arena = state_.device.allocate(lane_count_ * pass_.arena_bytes);
    state_.arena_bytes = lane_count_ * pass_.arena_bytes;
  }
  for (int i = 0; i < lane_count_; ++i) lanes[i]->begin(bound, state_.arena.get() + i * pass_.arena_bytes);
}

void PassRunner::exchange() {
  for (const Import& import : imports_) {
    const Task& task = pass_.tasks[import.task];
    Store* own = task.origin == Task::Origin::store ? state_.stores[task.store].get() : nullptr;
    const Holder* from = task.origin == Task::Origin::column ? columns_.at(import.task).get() : own;
    if (task.origin == Task::Origin::file)
      from = state_.distributed_inputs.at(state_.graph[task.node].source->info().dataset).own.get();
    import.exchange.run(state_.comm, *state_.exchange_mover, state_.messages, from,
                        task.import ? import.store.get() : own, state_.error);
  }
}

void PassRunner::start(const std::vector<BoxGrid>& work) {
  halted_ = false;
  // Every block that is taken is done, so those that are done are the first ones.
  const auto take_blocks = [this, &work](int lane) {
    auto grid = work.begin();
    for (Index passed = 0; !halted_;) {
      const Index number = next_block_++;
      while (grid != work.end() && number - passed >= grid->size()) passed += grid++->size();
      if (grid == work.end()) return;
      const Box block = (*grid)[number - passed];
      const bool worked = state_.lanes[lane]->run(block);
      elements_done_ += block.volume();
      if (worked && state_.checkpoints->should_stop()) return;
    }
  };
  state_.error.attempt([&] {
    if (lane_count_ == 1 && !has_outputs(pass_) && count_blocks(work) <= most_unwatched_blocks) return take_blocks(0);
    state_.threads.start(lane_count_, [this, take_blocks](int lane) {
      state_.lanes[lane]->queue().enter();
      take_blocks(lane);
      state_.lanes[lane]->queue().finish();
    });
  });
}

void PassRunner::supervise(BoundPass& bound, const std::vector<BoxGrid>& work, const Progress& progress) {
  while (watch(bound, progress)) {
    const BoxSet done = boxes_done(work);
    for (size_t i = 0; i < pass_.roots.size(); ++i) record_root(state_, pass_, i, lane_count_, done, bound.roots[i]);
    state_.checkpoints->take();
    if (state_.comm.all_reduce(count_blocks(work) - std::min<Index>(next_block_, count_blocks(work)), Combine::max) ==
        0)
      return;
    start(work);
  }
}

bool PassRunner::watch(const BoundPass& bound, const Progress& progress) {
  std::vector<Sink*> pumped;
  for (const BoundRoot& root : bound.roots) {
    if (root.sink != nullptr && root.sink->needs_pumping() && std::ranges::count(pumped, root.sink) == 0)
      pumped.push_back(root.sink);
  }
  enum Field { working, failed, due, elements };
  std::array<Index, 4> all{1, 0, 0, 0};
  while (all[working] > 0) {
    const bool idle = state_.threads.wait_for(pumped.empty() ? 100ms : 1ms);
    for (Sink* sink : pumped) state_.meter.time(Phase::write, 0, [&] { sink->pump(state_.error); });
    state_.error.attempt([&] {
      if (const std::exception_ptr thrown = state_.threads.error()) std::rethrow_exception(thrown);
    });
    const bool is_due = state_.checkpoints->is_due();
    all = {idle ? 0 : 1, state_.error.failed() ? 1 : 0, is_due ? 1 : 0, elements_done_};
    state_.comm.all_reduce(all, Combine::sum);
    halted_ = all[failed] + all[due] > 0;
    if (all[failed] == 0) state_.error.attempt([&] { progress(all[elements]); });
  }
  if (all[failed] > 0) state_.comm.agree(state_.error.error());
  return all[due] > 0;
}

BoxSet PassRunner::boxes_done(const std::vector<BoxGrid>& work) const {
  BoxSet boxes;
  const auto add = [&](const std::vector<BoxGrid>& grids, Index count) {
    for (const BoxGrid& grid : grids)
      std::ranges::copy(first_cells(grid, std::exchange(count, count - grid.size())), std::back_inserter(boxes));
  };
  if (&work == &rest_) add(interior_, count_blocks(interior_));
  add(work, next_block_);
  return coalesced(std::move(boxes));
}

}  // namespace slabflow
