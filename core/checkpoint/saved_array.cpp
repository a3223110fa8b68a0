#include "core/checkpoint/saved_array.hpp"

#include <fcntl.h>

#include "core/base/array_in_file.hpp"
#include "core/base/checksum.hpp"

namespace slabflow {
namespace {

/// Calls `body` with pieces of a box, each laid densely in the buffer for messages.
template <class Body>
void for_each_piece(const ExchangeBuffers& buffers, DType dtype, const Box& box, Body&& body) {
  const BoxGrid pieces(
      box, contiguous_cell(box.shape(), Coords::filled(box.axes(), 1), buffers.bytes / 2 / bytes_of(dtype)));
  for (Index i = 0; i < pieces.size(); ++i) body(View::dense(buffers.staging.get(), dtype, pieces[i]));
}

}  // namespace

LoopProgress::State save_array(RankContext& rank, ExchangeBuffers& buffers, const SpreadArray& array,
                               const std::filesystem::path& folder, const std::string& name) {
  LoopProgress::State saved;
  for (int other = 0; other < rank.comm.size(); ++other) {
    if (const std::optional<Box> part = array.part(other))
      saved.parts.push_back({fmt::format("{}-{}", name, other), *part});
  }
  uint64_t checksum = 0;
  rank.comm.together([&] {
    const std::optional<Box> part = array.part(rank.comm.rank());
    if (!part) return;
    const File file(folder / fmt::format("{}-{}", name, rank.comm.rank()), O_WRONLY | O_CREAT | O_TRUNC);
    const Store& from = *array.own;
    Index written = 0;
    for_each_piece(buffers, array.dtype, *part, [&](const View& piece) {
      if (from.in_backend() != nullptr) buffers.mover->fetch(from.in_backend()->at(piece.box), piece.data);
      if (from.in_backend() == nullptr) from.get(*buffers.mover, piece.box, piece.data);
      buffers.mover->queue().finish();
      checksum += unify_nans_and_sum(piece, array.shape);
      file.write(piece.data, piece.bytes(), written);
      file.start_sync(std::exchange(written, written + piece.bytes()), piece.bytes());
    });
    file.sync();
  });
  saved.words = {static_cast<Index>(rank.comm.wrapping_sum(checksum))};
  return saved;
}

void restore_array(RankContext& rank, ExchangeBuffers& buffers, const SpreadArray& array,
                   const std::filesystem::path& folder, const LoopProgress::State& saved) {
  const std::optional<Box> own = array.part(rank.comm.rank());
  uint64_t checksum = 0;
  rank.comm.together([&] {
    for (const SavedPart& part : saved.parts) {
      if (!own || intersection(*own, part.box).empty()) continue;
      check_length(folder, part, bytes_of(array.dtype));
      const File file(folder / part.file, O_RDONLY);
      Store& to = *array.own;
      for_each_piece(buffers, array.dtype, intersection(*own, part.box), [&](const View& piece) {
        Region region = Region::of(piece.box);
        for (int axis = 0; axis < own->axes(); ++axis) region.start[axis] -= part.box.lo[axis];
        ArrayInFile{&file, 0, array.dtype, part.box.shape()}.read(region, piece.data);
        checksum += unify_nans_and_sum(piece, array.shape);
        if (to.in_backend() != nullptr) buffers.mover->deliver(piece.data, to.in_backend()->at(piece.box));
        if (to.in_backend() == nullptr) to.put(*buffers.mover, piece.box, piece.data);
        buffers.mover->queue().finish();
      });
    }
  });
  if (static_cast<Index>(rank.comm.wrapping_sum(checksum)) != saved.words.at(0))
    throw DamagedCheckpoint(folder).agreed();
}

}  // namespace slabflow
