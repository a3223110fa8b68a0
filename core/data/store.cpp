#include "core/data/store.hpp"

namespace slabflow {

void BoxReader::load(Mover& mover, const View& to) const {
  if (const View* whole = in_backend()) {
    return mover.queue().timed(Phase::compute, 2 * to.bytes(), [&] { mover.queue().copy(whole->at(to.box), to); });
  }
  mover.upload(to, [&](const Box& piece, std::byte* dense) { get(mover, piece, dense); });
}

Store::Store(Device& device, Place place, DType dtype, const Box& held, const std::filesystem::path& scratch,
             bool grows)
    : place_(place), view_{nullptr, dtype, held, {}} {
  if (place == Place::scratch) {
    file_ = File::scratch(scratch);
    if (grows) return;
    file_->reserve(0, view_.bytes());
    // Margins that are never written must still be readable.
    constexpr std::byte zero{};
    file_->write(&zero, 1, view_.bytes());
    return;
  }
  memory_bytes_ = View::pitched_bytes(dtype, held.shape());
  memory_ = place == Place::backend ? device.allocate(memory_bytes_) : device.allocate_host(memory_bytes_);
  view_ = View::pitched(memory_.get(), dtype, held);
}

bool Store::reuse_for(const Box& held) {
  if (View::pitched_bytes(view_.dtype, held.shape()) > memory_bytes_) return false;
  view_ = View::pitched(memory_.get(), view_.dtype, held);
  return true;
}

Box Store::in_file(const Box& box) const {
  Box shifted = box;
  for (int axis = 0; axis < box.axes(); ++axis) {
    shifted.lo[axis] -= view_.box.lo[axis];
    shifted.hi[axis] -= view_.box.lo[axis];
  }
  return shifted;
}

void Store::get(Mover& mover, const Box& box, std::byte* dense) const {
  const View to = View::dense(dense, view_.dtype, box);
  if (place_ != Place::scratch) return copy_on_host(view_.at(box), to);
  mover.meter().time(Phase::reload, to.bytes(), [&] { in_file().read(Region::of(in_file(box)), dense); });
}

void Store::put(Mover& mover, const Box& box, std::byte* dense) {
  const View from = View::dense(dense, view_.dtype, box);
  if (place_ != Place::scratch) return copy_on_host(from, view_.at(box));
  mover.meter().time(Phase::spill, from.bytes(), [&] { in_file().write(in_file(box), dense); });
}

void Store::save(Mover& mover, const View& from) {
  mover.download(from, [&](const Box& piece, std::byte* dense) { put(mover, piece, dense); });
}

}  // namespace slabflow
