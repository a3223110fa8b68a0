#include "core/data/mover.hpp"

#include "core/base/resources.hpp"

namespace slabflow {

Mover::Mover(Device& device, Meter& meter, Index staging_bytes, bool urgent)
    : device_(device), meter_(meter), staging_bytes_(staging_bytes), queue_(device.make_queue(meter, urgent)) {
  if (device.is_gpu()) landing_ = device.allocate(staging_bytes);
}

std::byte* Mover::slot(int number) {
  if (!staging_) staging_ = device_.allocate_staging(staging_slots * staging_bytes_);
  return staging_.get() + (device_.is_gpu() ? number * staging_bytes_ : 0);
}

BoxGrid Mover::pieces_of(const View& view, Coords chunk) const {
  const Coords shape = view.box.shape();
  const Index elements = staging_bytes_ / bytes_of(view.dtype);
  Index chunk_elements = 1;
  for (int axis = 0; axis < chunk.size(); ++axis) chunk_elements *= std::min(chunk[axis], shape[axis]);
  if (chunk.empty() || chunk_elements > elements) chunk = Coords::filled(shape.size(), 1);
  Coords anchor = view.box.lo;
  for (int axis = 0; axis < shape.size(); ++axis) anchor[axis] = round_down(anchor[axis], chunk[axis]);
  return {view.box, contiguous_cell(shape, chunk, elements), anchor};
}

void Mover::fetch(const View& from, std::byte* staging) {
  if (!device_.is_gpu()) return queue_->copy(from, View::dense(staging, from.dtype, from.box));
  queue_->timed(Phase::transfer, from.bytes(), [&] {
    if (!from.is_dense()) queue_->copy(from, View::dense(landing_.get(), from.dtype, from.box));
    queue_->download(staging, from.is_dense() ? from.data : landing_.get(), from.bytes());
  });
}

void Mover::deliver(std::byte* staging, const View& to) {
  if (!device_.is_gpu()) return queue_->copy(View::dense(staging, to.dtype, to.box), to);
  queue_->timed(Phase::transfer, to.bytes(), [&] {
    queue_->upload(to.is_dense() ? to.data : landing_.get(), staging, to.bytes());
    if (!to.is_dense()) queue_->copy(View::dense(landing_.get(), to.dtype, to.box), to);
  });
}

void Mover::upload(const View& to, const PieceHandler& read, const Coords& chunk) {
  if (to.box.empty()) return;
  if (!device_.is_gpu() && to.is_dense()) return read(to.box, to.data);
  // A chunk that takes several pieces is finished before the next is begun, so that it need be decoded only once.
  const bool by_chunk = chunk.product() * bytes_of(to.dtype) > staging_bytes_;
  const BoxGrid parts =
      by_chunk ? BoxGrid(to.box, chunk, Coords::filled(chunk.size(), 0)) : BoxGrid(to.box, to.box.shape());
  for (Index part = 0; part < parts.size(); ++part) {
    const BoxGrid pieces = pieces_of(to.at(parts[part]), chunk);
    for (Index i = 0; i < pieces.size(); ++i) {
      const int number = std::exchange(next_slot_, 1 - next_slot_);
      queue_->wait(number);
      read(pieces[i], slot(number));
      deliver(slot(number), to.at(pieces[i]));
      queue_->mark(number);
    }
  }
}

void Mover::download(const View& from, const PieceHandler& write, const Coords& chunk) {
  if (from.box.empty()) return;
  const BoxGrid pieces = pieces_of(from, chunk);
  // A GPU fetches each piece while the one before is written.
  const Index ahead = device_.is_gpu() ? 1 : 0;
  for (Index i = 0; i < pieces.size() + ahead; ++i) {
    if (i < pieces.size()) {
      fetch(from.at(pieces[i]), slot(static_cast<int>(i % 2)));
      queue_->mark(static_cast<int>(i % 2));
    }
    if (i < ahead) continue;
    const auto ready = static_cast<int>((i - ahead) % 2);
    queue_->wait(ready);
    write(pieces[i - ahead], slot(ready));
  }
}

}  // namespace slabflow
