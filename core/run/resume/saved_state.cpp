#include "core/run/resume/saved_state.hpp"

#include <fcntl.h>

#include "core/base/array_in_file.hpp"
#include "core/run/checksum.hpp"
#include "core/run/run_state.hpp"

namespace slabflow {
namespace {

/// Calls `body` with pieces of a box, each laid densely in the run's buffer for messages.
template <class Body>
void for_each_piece(const RunState& state, DType dtype, const Box& box, Body&& body) {
  const BoxGrid pieces(
      box, contiguous_cell(box.shape(), Coords::filled(box.axes(), 1), state.plan.staging_bytes / bytes_of(dtype)));
  for (Index i = 0; i < pieces.size(); ++i) body(View::dense(state.messages.staging.get(), dtype, pieces[i]));
}

}  // namespace

LoopProgress::State save_store(RunState& state, int store, const std::filesystem::path& folder,
                               const std::string& name) {
  const StorePlan& plan = state.plan.stores[store];
  const Node& node = state.graph[plan.node];
  LoopProgress::State saved;
  for (int rank = 0; rank < state.comm.size(); ++rank) {
    if (const std::optional<Box> part = plan.split.part(rank))
      saved.parts.push_back({fmt::format("{}-{}", name, rank), *part});
  }
  uint64_t checksum = 0;
  state.comm.together([&] {
    const std::optional<Box> part = plan.split.part(state.comm.rank());
    if (!part) return;
    const File file(folder / fmt::format("{}-{}", name, state.comm.rank()), O_WRONLY | O_CREAT | O_TRUNC);
    const Store& from = *state.stores[store];
    Index written = 0;
    for_each_piece(state, node.dtype, *part, [&](const View& piece) {
      if (from.in_backend() != nullptr) state.exchange_mover->fetch(from.in_backend()->at(piece.box), piece.data);
      if (from.in_backend() == nullptr) from.get(*state.exchange_mover, piece.box, piece.data);
      state.exchange_mover->queue().finish();
      checksum += settle_and_sum(piece, node.domain.shape);
      file.write(piece.data, piece.bytes(), written);
      file.start_sync(std::exchange(written, written + piece.bytes()), piece.bytes());
    });
    file.sync();
  });
  saved.words = {static_cast<Index>(sum_over_ranks(state.comm, checksum))};
  return saved;
}

void restore_store(RunState& state, int store, const std::filesystem::path& folder, const LoopProgress::State& saved) {
  const StorePlan& plan = state.plan.stores[store];
  const Node& node = state.graph[plan.node];
  const std::optional<Box> own = plan.split.part(state.comm.rank());
  uint64_t checksum = 0;
  state.comm.together([&] {
    for (const SavedPart& part : saved.parts) {
      if (!own || intersection(*own, part.box).empty()) continue;
      check_length(folder, part, bytes_of(node.dtype));
      const File file(folder / part.file, O_RDONLY);
      Store& to = *state.stores[store];
      for_each_piece(state, node.dtype, intersection(*own, part.box), [&](const View& piece) {
        Region region = Region::of(piece.box);
        for (int axis = 0; axis < own->axes(); ++axis) region.start[axis] -= part.box.lo[axis];
        ArrayInFile{&file, 0, node.dtype, part.box.shape()}.read(region, piece.data);
        checksum += settle_and_sum(piece, node.domain.shape);
        if (to.in_backend() != nullptr) state.exchange_mover->deliver(piece.data, to.in_backend()->at(piece.box));
        if (to.in_backend() == nullptr) to.put(*state.exchange_mover, piece.box, piece.data);
        state.exchange_mover->queue().finish();
      });
    }
  });
  if (static_cast<Index>(sum_over_ranks(state.comm, checksum)) != saved.words.at(0))
    throw AgreedError(damage_in(folder), true);
}

}  // namespace slabflow
