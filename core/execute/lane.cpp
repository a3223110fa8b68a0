#include "core/execute/lane.hpp"

#include "core/base/checksum.hpp"
#include "core/execute/fused_run.hpp"

namespace slabflow {

void Lane::begin(BoundPass& pass, std::byte* arena) {
  bound_ = &pass;
  arena_ = arena;
  views_.assign(pass.tasks.size(), {});
  targets_.assign(pass.roots.size(), {});
  for (size_t i = 0; i < pass.roots.size(); ++i) {
    const std::optional<Operator>& reduction = pass.roots[i].reduction;
    if (!reduction || pass.roots[i].state != nullptr) continue;
    queue().fill(pass.state_of(i, arena), reduction->signature().state_words, reduction->identity());
  }
}

std::vector<Index> Lane::state_of(size_t root) {
  std::vector<Index> state(bound_->roots[root].reduction->signature().state_words);
  const View view =
      View::dense(arena_ + bound_->pass.roots[root].offset, SLABFLOW_INT64, Box::whole({std::ssize(state)}));
  mover_.download(view, [&](const Box& piece, const std::byte* dense) {
    std::memcpy(state.data() + piece.lo[0], dense, piece.volume() * sizeof(Index));
  });
  return state;
}

bool Lane::run(const Box& block) {
  const Pass& pass = bound_->pass;
  bool has_work = false;
  for (size_t i = 0; i < pass.roots.size(); ++i)
    bound_->roots[i].for_each_left(pass.roots[i].box_in(block), [&](const Box& /*left*/) { has_work = true; });
  if (!has_work) return false;
  if (!bound_->moves_data) {
    run_layer(block, 0);
    return true;
  }
  for (Index layer = 0; layer < pass.layers; ++layer) run_layer(block, layer);
  for (size_t i = 0; i < pass.roots.size(); ++i)
    bound_->roots[i].for_each_left(pass.roots[i].box_in(block), [&](const Box& left) { deliver(i, left); });
  return true;
}

void Lane::run_layer(const Box& block, Index layer) {
  const Pass& pass = bound_->pass;
  const std::vector<TaskRegion> regions = regions_for(bound_->graph, pass, block, bound_->due, layer);
  Index bytes = 0;
  for (size_t i = 0; i < regions.size(); ++i) {
    if (!regions[i].needed) continue;
    if (!pass.tasks[i].is_computed()) load(i, regions[i]);
    bytes += regions[i].box.volume() * bytes_of(bound_->graph[pass.tasks[i].node].dtype);
  }
  for (size_t i = 0; i < pass.roots.size(); ++i) {
    const Root& root = pass.roots[i];
    const Store* store = bound_->roots[i].store;
    if (!bound_->roots[i].active || root.kind.is<Root::ToReduce>()) continue;
    if (store != nullptr && store->in_backend() != nullptr && root.record == no_node) {
      targets_[i] = store->in_backend()->at(block);
    } else if (root.offset != none) {
      targets_[i] = View::pitched(arena_ + root.offset, bound_->graph[root.node].dtype, root.box_in(block));
    } else {
      targets_[i] = views_[root.inputs[0].task].at(block);
    }
  }
  queue().timed(Phase::compute, bytes, [&] {
    const TraceRange range("compute");
    const BoxGrid tiles(block, pass.tile);
    if (tiles.size() == 1) return run_tile(block, layer, regions);
    for (Index i = 0; i < tiles.size(); ++i)
      run_tile(tiles[i], layer, regions_for(bound_->graph, pass, tiles[i], bound_->due, layer));
  });
}

void Lane::load(size_t index, const TaskRegion& region) {
  const Task& task = bound_->pass.tasks[index];
  const Node& node = bound_->graph[task.node];
  const BoxReader* holder = bound_->tasks[index].holder;
  if (holder != nullptr && holder->lends(region.box) && (task.borrows || region.room == region.box)) {
    views_[index] = holder->in_backend()->at(region.box);
    return;
  }
  const TraceRange range("load");
  views_[index] = View::pitched(arena_ + task.offset, node.dtype, region.room).at(region.box);
  // A store has the far side of a periodic axis in its margin.
  if (task.origin.is<Task::FromStore>() || task.import || task.periodic.none()) return load_piece(index, views_[index]);
  for (const PeriodicPiece& piece : periodic_pieces(region.box, node.domain.shape)) {
    View to = views_[index].at(piece.extended);
    to.box = piece.inside;
    load_piece(index, to);
  }
}

void Lane::load_piece(size_t index, const View& to) {
  const BoundTask& task = bound_->tasks[index];
  const Node& node = bound_->graph[bound_->pass.tasks[index].node];
  if (to.box.empty() || !bound_->moves_data) return;
  if (task.holder != nullptr) return task.holder->load(mover_, to);
  if (task.value != nullptr) {
    return mover_.upload(to, [&](const Box& piece, std::byte* dense) {
      copy_on_host(task.value->view().at(piece), View::dense(dense, node.dtype, piece));
    });
  }
  const Node::FileInput& input = node.kind.as<Node::FileInput>();
  const SourceInfo& info = input.source->info();
  const auto read = [&](const Box& piece, std::byte* dense) {
    // A source that decodes chunks counts their bytes itself.
    mover_.meter().time(Phase::read, info.chunk_bytes > 0 ? 0 : piece.volume() * bytes_of(node.dtype),
                        [&] { input.source->read(input.selection.region(piece), dense); });
  };
  mover_.upload(to, read, input.selection.chunk(info.chunk));
}

void Lane::run_tile(const Box& tile, Index layer, const std::vector<TaskRegion>& regions) {
  const Pass& pass = bound_->pass;
  const ThreadResources at{device_, mover_, queue(), arena_ + pass.workspace_offset};
  std::vector<View> inputs;
  for (size_t i = pass.tasks.size(); i-- > 0;) {
    const Task& task = pass.tasks[i];
    const TaskRegion& region = regions[i];
    if (!task.is_computed()) continue;
    if (region.needed && !task.in_registers) {
      const DType dtype = bound_->graph[task.node].dtype;
      views_[i] =
          (task.target != none ? targets_[task.target] : View::pitched(arena_ + task.offset, dtype, region.room))
              .at(region.box);
    }
    if (task.fusion != none && pass.fusions[task.fusion].tasks.back() == static_cast<int>(i)) {
      run_fusion(*bound_, task.fusion, at, {tile, regions, views_, targets_, arena_});
      for (const int member : pass.fusions[task.fusion].tasks) look_for_nan(member, regions[member]);
    }
    if (!bound_->tasks[i].kernel || !region.needed || region.box.empty()) continue;
    inputs.clear();
    for (const Task::Input& input : task.inputs) inputs.push_back(views_[input.task]);
    bound_->tasks[i].kernel->run(at, inputs, views_[i], layer);
    look_for_nan(i, region);
  }
  for (size_t i = 0; i < pass.roots.size(); ++i) {
    if (pass.roots[i].fusion != none) continue;
    bound_->roots[i].for_each_left(pass.roots[i].box_in(tile), [&](const Box& left) { finish_tile(i, left); });
  }
}

void Lane::look_for_nan(size_t index, const TaskRegion& region) {
  const Task& task = bound_->pass.tasks[index];
  if (!task.watches_nan || !region.needed || region.box.empty() || bound_->first_nan_filter == nullptr) return;
  const Task::Input& input = task.inputs[0];
  const Box read = input.access.local ? region.box : input.access.needed(region.box);
  queue().mark_nan(views_[input.task].at(read), bound_->first_nan_filter, task.node);
}

void Lane::finish_tile(size_t index, const Box& tile) {
  const Root& root = bound_->pass.roots[index];
  BoundRoot& bound = bound_->roots[index];
  std::vector<View> inputs;
  inputs.reserve(root.inputs.size());
  for (const Task::Input& input : root.inputs)
    inputs.push_back(input.access.local ? views_[input.task].at(tile)
                                        : seen_from(tile, views_[input.task], input.access));
  if (!bound.reduction) {
    const View target = targets_[index].at(tile);
    if (target.data != inputs[0].data) queue().copy(inputs[0], target);
    return;
  }
  const ThreadResources at{device_, mover_, queue(), arena_ + bound_->pass.workspace_offset};
  const Operator::Emitted emitted =
      bound.reduction->reduce(at, inputs, bound_->state_of(index, arena_), bound.carry->data());
  if (bound.table != nullptr) bound.table->append(mover_, emitted.runs, emitted.columns);
}

void Lane::deliver(size_t index, const Box& block) {
  const Root& root = bound_->pass.roots[index];
  BoundRoot& bound = bound_->roots[index];
  if (root.kind.is<Root::ToReduce>() ||
      (bound.store != nullptr && bound.store->in_backend() != nullptr && root.record == no_node))
    return;
  const TraceRange range("save");
  const View from =
      root.record == no_node ? targets_[index].at(block) : targets_[index].at(block).as_entry(bound.entry);
  if (root.kind.is<Root::ToStore>()) return bound.store->save(mover_, from);
  if (root.kind.is<Root::ToGather>()) {
    return mover_.download(from, [&](const Box& piece, std::byte* dense) {
      copy_on_host(View::dense(dense, from.dtype, piece), bound.gathered.view().at(piece));
    });
  }
  const SavedArray& saved = root.saved_in(bound_->graph);
  const auto write = [&](const Box& piece, std::byte* dense) {
    const View view = View::dense(dense, from.dtype, piece);
    mover_.meter().time(Phase::write, view.bytes(), [&] {
      bound.checksum += unify_nans_and_sum(view, saved.shape);
      bound.sink->write(root.kind.as<Root::ToFile>().entry, piece, dense);
    });
  };
  mover_.download(from, write, saved.chunk);
}

}  // namespace slabflow
