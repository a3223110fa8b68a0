#include "core/execute/pass_runner.hpp"

#include "core/execute/roots.hpp"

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

/// Marks the tasks that the active roots need. The others, which only `until` or a record needs, may depend on values
/// that this round has not made.
std::vector<bool> tasks_needed(const BoundPass& bound) {
  const Pass& pass = bound.pass;
  std::vector<bool> needed(pass.tasks.size());
  for (size_t i = 0; i < pass.roots.size(); ++i) {
    for (const Task::Input& input : pass.roots[i].inputs)
      needed[input.task] = needed[input.task] || (pass.roots[i].occasions & bound.due) != 0;
  }
  for (size_t i = 0; i < pass.tasks.size(); ++i) {
    for (const Task::Input& input : pass.tasks[i].inputs) needed[input.task] = needed[input.task] || needed[i];
  }
  return needed;
}

}  // namespace

PassRunner::PassRunner(const PassContext& run, Journal& journal, int index)
    : run_(run), journal_(journal), pass_(run.plan.passes[index]), idle_(journal.is_idle(index)) {
  if (idle_) return;
  for (const Fusion& fusion : pass_.fusions) fused_kernels_.emplace_back(fusion.program);
  for (size_t i = 0; i < pass_.tasks.size(); ++i) {
    const Task& task = pass_.tasks[i];
    const Node& node = run.graph[task.node];
    if (task.origin.is<Task::FromTable>())
      sources_[i] =
          run.held.tables.at(node.after[0])->column(node.kind.as<Node::Column>().number, node.dtype, node.domain.shape);
    if (task.origin.is<Task::FromCaller>()) sources_[i] = run.held.bound_inputs.at(node.label).store(run.rank.device);
  }
  if (pass_.table == no_node)
    portions_ = std::max<Index>(BoxGrid(Box::whole(pass_.split.largest_part()), pass_.portion).size(), 1);
  prepare_portion(0);
}

void PassRunner::prepare_portion(Index number) {
  portion_ = number;
  std::map<size_t, std::unique_ptr<Store>> spare;
  for (Import& import : imports_) spare[import.task] = std::move(import.store);
  imports_.clear();
  const int ranks = run_.rank.comm.size();
  for (size_t i = 0; i < pass_.tasks.size(); ++i) {
    const Task& task = pass_.tasks[i];
    const bool has_halo = std::ranges::count(task.halo, 0) != task.halo.size();
    const bool fills_margin = task.store() != none && has_halo && (ranks > 1 || task.periodic.any());
    if (task.import || fills_margin) plan_import(i, std::move(spare[i]));
  }
  overlaps_ = ranks > 1 && !imports_.empty() && !pass_.has_imports();
  divide_work();
  queues_imports_ = ranks == 1 && lane_count_ == 1 && pass_.resident && !pass_.has_imports();
}

std::vector<Box> PassRunner::portion_of(int rank) const {
  std::vector<Box> parts = parts_of(rank);
  if (portions_ == 1 || parts.empty()) return parts;
  const BoxGrid portions(parts[0], pass_.portion);
  return portion_ < portions.size() ? std::vector{portions[portion_]} : std::vector<Box>{};
}

std::vector<Box> PassRunner::parts_of(int rank) const {
  if (pass_.table != no_node) return run_.held.tables.at(pass_.table)->parts(rank, pass_.domain.shape);
  return pass_.split.parts(rank);
}

void PassRunner::plan_import(size_t task, std::unique_ptr<Store> spare) {
  const Task& wanted = pass_.tasks[task];
  const Node& node = run_.graph[wanted.node];
  Redistribution what{node.dtype, node.domain.shape, {}, {}, !wanted.import};
  what.held = [&](int rank) {
    if (wanted.origin.is<Task::FromTable>()) return run_.held.tables.at(node.after[0])->parts(rank, node.domain.shape);
    if (wanted.origin.is<Task::FromCaller>()) return std::vector{run_.held.bound_inputs.at(node.label).boxes[rank]};
    return run_.plan.stores[wanted.store()].split.parts(rank);
  };
  what.wanted = [&](int rank) -> std::optional<Box> {
    const std::vector<Box> boxes = portion_of(rank);
    if (boxes.empty()) return std::nullopt;
    const TaskRegion region = regions_for(run_.graph, pass_, boxes[0])[task];
    return region.needed ? std::optional(region.box) : std::nullopt;
  };
  Import import{task, Exchange(what, run_.rank.comm.rank(), run_.rank.comm.size(), run_.plan.staging_bytes), nullptr};
  if (const std::optional<Box> box = what.wanted(run_.rank.comm.rank()); box && wanted.import) {
    if (spare && !spare->reuse_for(*box)) spare.reset();
    import.store = spare
                       ? std::move(spare)
                       : std::make_unique<Store>(run_.rank.device, *wanted.import, node.dtype, *box, run_.rank.scratch);
  }
  imports_.push_back(std::move(import));
}

std::vector<Box> PassRunner::around_lent_middle(const Box& part) const {
  // Below this, the launches for the edges take longer than copying the whole on an H100.
  constexpr Index least_elements = Index{1} << 24;
  constexpr Index aligned_columns = 32;
  if (!run_.plan.resources.on_gpu || !pass_.resident || pass_.granule.product() > 1 ||
      pass_.axes_wrapped_in_block().any() || part.volume() < least_elements)
    return {part};
  Box middle = part;
  for (const auto& [task, source] : sources_) {
    const Coords& shape = pass_.domain.shape;
    if (!pass_.tasks[task].aligned || run_.graph[pass_.tasks[task].node].domain.shape != shape) continue;
    const Coords& halo = pass_.tasks[task].halo;
    Coords edge = halo;
    edge[0] += ceil_div(SLABFLOW_READ_SLACK, shape.product() / shape[0]);
    edge[edge.size() - 1] = round_up(edge.back(), aligned_columns);
    Box inner = Box::whole(shape);
    for (int axis = 0; axis < shape.size(); ++axis)
      inner = inner.with_range(axis, edge[axis], shape[axis] - edge[axis]);
    if (!inner.empty() && source->lends(inner.grown(halo, halo))) middle = intersection(middle, inner);
  }
  if (middle.empty() || 2 * middle.volume() < part.volume()) return {part};
  std::vector<Box> boxes = difference(part, middle);
  boxes.insert(boxes.begin(), middle);
  return boxes;
}

Box PassRunner::interior_of(const Box& part) const {
  // Where a thin shell would make short writes or cut granules, it consists of the blocks that the part has anyway.
  const bool keeps_blocks = pass_.writes_files() || pass_.granule.product() > 1;
  Box interior = part;
  for (int axis = 0; axis < part.axes(); ++axis) {
    const Index unit = keeps_blocks ? std::max(pass_.block[axis], pass_.preferred_granule[axis]) : 1;
    const Index anchor = keeps_blocks ? round_down(part.lo[axis], pass_.preferred_granule[axis]) : 0;
    for (const Import& import : imports_) {
      const Task& task = pass_.tasks[import.task];
      if (task.halo[axis] == 0) continue;
      if (part.lo[axis] > 0 || task.periodic[axis])
        interior.lo[axis] =
            std::max(interior.lo[axis], anchor + round_up(part.lo[axis] + task.halo[axis] - anchor, unit));
      if (part.hi[axis] < pass_.domain.shape[axis] || task.periodic[axis])
        interior.hi[axis] =
            std::min(interior.hi[axis], anchor + round_down(part.hi[axis] - task.halo[axis] - anchor, unit));
    }
    if (pass_.axes_wrapped_in_block()[axis] && part.extent(axis) == pass_.domain.shape[axis] &&
        interior.extent(axis) < part.extent(axis))
      return part.with_range(axis, 0, 0);
  }
  return interior;
}

void PassRunner::divide_work() {
  interior_.clear();
  rest_.clear();
  for (const Box& part : portion_of(run_.rank.comm.rank())) {
    const Box interior = overlaps_ ? interior_of(part) : part;
    if (overlaps_ && !interior.empty()) add_blocks(pass_, interior, interior_);
    for (const Box& box : overlaps_ ? difference(part, interior) : around_lent_middle(part))
      add_blocks(pass_, box, rest_);
  }
  lane_count_ =
      static_cast<int>(std::clamp<Index>(std::max(count_blocks(interior_), count_blocks(rest_)), 1, pass_.lanes));
  // The states of reductions lie in the lanes, so all portions have the same.
  if (portions_ > 1) lane_count_ = pass_.lanes;
}

std::unique_ptr<Totals> PassRunner::run(Occasions due, const Progress& progress,
                                        const std::function<void()>& await_scalars) {
  const TraceRange range("pass");
  BoundPass bound{run_.graph, pass_, due, std::vector<BoundTask>(pass_.tasks.size()),
                  std::vector<BoundRoot>(pass_.roots.size())};
  elements_done_ = 0;
  watched_ = progress || std::ranges::any_of(pass_.roots, [&](const Root& root) {
               return root.store() == none && (root.occasions & due) != 0 &&
                      !(root.kind.is<Root::ToReduce>() && Totals::is_trusted(run_.graph[root.node]));
             });
  if (await_scalars && overlaps_) {
    run_.rank.error.attempt([&] { run_.lanes.finish(); });
    transfer().begin();
  }
  try {
    if (await_scalars) await_scalars();
    bind_roots(bound);
    // A rank that could not prepare an operation would not know how many shuffles it has.
    if (std::ranges::any_of(pass_.roots,
                            [&](const Root& root) { return run_.graph[root.node].has_pattern(SLABFLOW_KEYED); }))
      run_.rank.agree();
  } catch (const AgreedError&) {
    if (transfer_) finish_transfer();
    throw;
  }
  run_.rank.error.attempt([&] {
    if (idle_) return;
    bind_tasks(bound);
    run_.lanes.begin(bound, lane_count_, run_.plan.staging_bytes,
                     lane_count_ == 1 && (imports_.empty() || queues_imports_));
  });

  if (idle_) run_.rank.agree();
  earlier_portions_.clear();
  for (Index number = 0; !idle_ && number < portions_; ++number) {
    if (number != portion_) {
      run_.rank.error.attempt([&] {
        run_.lanes.finish();
        prepare_portion(number);
      });
      run_.rank.agree();
    }
    run_portion(bound, progress);
    if (portions_ > 1) earlier_portions_ = boxes_done(rest_);
  }
  auto totals = std::make_unique<Totals>(run_);
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    if (bound.roots[i].active)
      conclude_root(run_, journal_, pass_, i, idle_ ? 0 : lane_count_, bound.roots[i], *totals);
  }
  if (totals->empty()) return nullptr;
  totals->begin();
  return totals;
}

bool PassRunner::only_queues() const {
  return !idle_ && pass_.resident && lane_count_ == 1 && portions_ == 1 && (imports_.empty() || queues_imports_) &&
         count_blocks(rest_) <= most_unwatched_blocks;
}

void PassRunner::queue(Occasions due, const DeviceScalars& scalars) {
  BoundPass bound{run_.graph,
                  pass_,
                  due,
                  std::vector<BoundTask>(pass_.tasks.size()),
                  std::vector<BoundRoot>(pass_.roots.size()),
                  {},
                  scalars.table};
  bind_roots(bound);
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    if (bound.roots[i].reduction) bound.roots[i].state = scalars.states.at(pass_.roots[i].node);
  }
  bind_tasks(bound);
  run_.lanes.begin(bound, 1, run_.plan.staging_bytes, true);
  finish_transfer();
  for (const BoxGrid& blocks : rest_) {
    for (Index i = 0; i < blocks.size(); ++i) run_.lanes[0].run(blocks[i]);
  }
}

void PassRunner::bind_roots(BoundPass& bound) {
  const BoxSet own_parts = idle_ ? BoxSet{} : parts_of(run_.rank.comm.rank());
  for (size_t i = 0; i < pass_.roots.size(); ++i) {
    bound.roots[i].active = (pass_.roots[i].occasions & bound.due) != 0;
    if (bound.roots[i].active) bind_root(run_, journal_, pass_, i, own_parts, bound.roots[i]);
  }
}

void PassRunner::run_portion(BoundPass& bound, const Progress& progress) {
  for (const Import& import : imports_) {
    if (pass_.tasks[import.task].import) bound.tasks[import.task].holder = import.store.get();
  }
  fetch_rows(bound);
  next_block_ = 0;
  // A CPU may compute the interior on this very thread, so its halos must be on their way by then.
  if (overlaps_ && !run_.plan.resources.on_gpu) transfer().begin();
  if (overlaps_) start(interior_);
  finish_transfer();
  if (overlaps_) supervise(bound, interior_, progress);
  next_block_ = 0;
  start(rest_);
  supervise(bound, rest_, progress);
}

void PassRunner::fetch_rows(BoundPass& bound) {
  const std::vector<bool> needed = tasks_needed(bound);
  const std::vector<Box> boxes = portion_of(run_.rank.comm.rank());
  std::map<NodeId, std::pair<KeyRange, std::vector<Operator*>>> readers;
  for (size_t i = 0; i < pass_.tasks.size(); ++i) {
    const NodeId reduce = run_.graph[pass_.tasks[i].node].keyed_source();
    if (!needed[i] || reduce == no_node || !pass_.tasks[i].is_computed() || !run_.held.keyed.contains(reduce)) continue;
    auto& [wanted, operators] = readers.try_emplace(reduce, KeyRange{highest<Index>, 0}, 0).first->second;
    if (!bound.tasks[i].kernel) continue;
    operators.push_back(&bound.tasks[i].kernel->operation());
    for (const Box& box : boxes) {
      const TaskRegion region = regions_for(run_.graph, pass_, box)[i];
      const KeyRange keys = region.needed ? operators.back()->keys_for(region.box) : KeyRange{};
      if (!keys.empty()) wanted = {std::min(wanted.first, keys.first), std::max(wanted.end, keys.end)};
    }
  }
  for (const auto& [reduce, reader] : readers) {
    KeyedState& state = *run_.held.keyed.at(reduce);
    const std::shared_ptr<const RowReader> rows = state.rows_for(reader.first);
    for (Operator* operation : reader.second) {
      operation->read_from(rows);
      operation->use_summary(state.summary());
    }
  }
}

void PassRunner::bind_tasks(BoundPass& bound) {
  const std::vector<bool> needed = tasks_needed(bound);
  for (size_t i = 0; i < pass_.tasks.size(); ++i) {
    const Task& task = pass_.tasks[i];
    BoundTask& own = bound.tasks[i];
    if (!needed[i]) continue;
    if (task.is_computed() && task.fusion == none)
      own.kernel.emplace(run_.graph, pass_, task, run_.held.known_values(task.round));
    if (task.watches_nan) bound.first_nan_filter = run_.held.nan_watch.first_filter(run_.rank);
    if (task.origin.is<Task::FromValue>()) own.value = &run_.held.known_values(task.round)(task.node);
    if (task.origin.is<Task::FromStore>()) own.holder = run_.held.stores[task.store()].get();
    if (task.origin.is<Task::FromTable, Task::FromCaller>()) own.holder = sources_.at(i).get();
  }
  bind_fusions(bound, needed);
}

void PassRunner::bind_fusions(BoundPass& bound, const std::vector<bool>& needed) const {
  for (size_t i = 0; i < pass_.fusions.size(); ++i) {
    BoundFusion& own = bound.fusions.emplace_back(BoundFusion{&fused_kernels_[i]});
    for (const fusion::Term& term : pass_.fusions[i].program.terms) {
      const auto* uniform = term.kind.find<fusion::Term::Uniform>();
      if (uniform == nullptr) continue;
      const Values values = run_.held.known_values(pass_.tasks[uniform->task].round);
      own.uniforms.push_back(needed[uniform->task] ? formula::evaluate(uniform->program, values).words()[0] : 0);
    }
  }
}

Transfer& PassRunner::transfer() {
  if (transfer_) return *transfer_;
  Transfer& fresh = transfer_.emplace(run_.rank, run_.buffers);
  for (const Import& import : imports_) {
    const Task& task = pass_.tasks[import.task];
    Store* own = task.origin.is<Task::FromStore>() ? run_.held.stores[task.store()].get() : nullptr;
    const BoxReader* from = task.origin.is<Task::FromStore>() ? own : sources_.at(import.task).get();
    if (queues_imports_) {
      run_.rank.error.attempt([&] {
        if (own != nullptr) import.exchange.queue_copies(run_.lanes[0].queue(), *own, *own);
      });
    } else {
      fresh.add(import.exchange, from, task.import ? import.store.get() : own);
    }
  }
  return fresh;
}

void PassRunner::finish_transfer() {
  transfer().finish();
  transfer_.reset();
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
      const bool worked = run_.lanes[lane].run(block);
      elements_done_ += block.volume();
      if (worked && watched_ && journal_.should_stop()) return;
    }
  };
  run_.rank.error.attempt([&] {
    if (lane_count_ == 1 && !pass_.writes_files() && count_blocks(work) <= most_unwatched_blocks) return take_blocks(0);
    run_.lanes.threads().start(lane_count_, [this, take_blocks](int lane) {
      run_.lanes[lane].queue().enter();
      take_blocks(lane);
      run_.lanes[lane].queue().finish();
    });
  });
}

void PassRunner::supervise(BoundPass& bound, const std::vector<BoxGrid>& work, const Progress& progress) {
  if (!watched_) {
    while (!run_.lanes.threads().wait_for(100ms)) continue;
    return run_.rank.error.attempt([&] {
      if (const std::exception_ptr thrown = run_.lanes.threads().error()) std::rethrow_exception(thrown);
    });
  }
  while (watch(bound, progress)) {
    const BoxSet done = boxes_done(work);
    for (size_t i = 0; i < pass_.roots.size(); ++i) record_root(run_, pass_, i, lane_count_, done, bound.roots[i]);
    journal_.take_checkpoint();
    if (run_.rank.comm.all_reduce(count_blocks(work) - std::min<Index>(next_block_, count_blocks(work)),
                                  Combine::max) == 0)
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
    bool idle = run_.lanes.threads().wait_for(pumped.empty() ? 100ms : 1ms);
    // File systems like large pieces, so blocks gather for a moment before they are written.
    for (int waits = 0; !pumped.empty() && !idle && !run_.write_budget->holds_a_batch() && waits < 20; ++waits)
      idle = run_.lanes.threads().wait_for(1ms);
    for (Sink* sink : pumped) run_.rank.meter.time(Phase::write, 0, [&] { sink->pump(run_.rank.error); });
    run_.rank.error.attempt([&] {
      if (const std::exception_ptr thrown = run_.lanes.threads().error()) std::rethrow_exception(thrown);
    });
    const bool is_due = journal_.is_due();
    all = {idle ? 0 : 1, run_.rank.error.failed() ? 1 : 0, is_due ? 1 : 0, elements_done_};
    run_.rank.comm.all_reduce(all, Combine::sum);
    halted_ = all[failed] + all[due] > 0;
    if (all[failed] == 0 && progress) run_.rank.error.attempt([&] { progress(all[elements]); });
  }
  if (all[failed] > 0) run_.rank.agree();
  return all[due] > 0;
}

BoxSet PassRunner::boxes_done(const std::vector<BoxGrid>& work) const {
  BoxSet boxes = earlier_portions_;
  const auto add = [&](const std::vector<BoxGrid>& grids, Index count) {
    for (const BoxGrid& grid : grids)
      std::ranges::copy(first_cells(grid, std::exchange(count, count - grid.size())), std::back_inserter(boxes));
  };
  if (&work == &rest_) add(interior_, count_blocks(interior_));
  add(work, next_block_);
  return coalesced(std::move(boxes));
}

}  // namespace slabflow
