#include "core/device/pooled_device.hpp"

namespace slabflow {

Index PooledDevice::free_bytes() const {
  const std::lock_guard lock(mutex_);
  Index bytes = inner_->free_bytes();
  for (const Buffer& buffer : idle_) bytes += buffer.is_staging ? 0 : buffer.bytes;
  return bytes;
}

void PooledDevice::empty() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  idle_bytes_ = 0;
}

std::list<PooledDevice::Buffer> PooledDevice::take_idle(Index bytes, bool is_staging) {
  const std::lock_guard lock(mutex_);
  std::list<Buffer> taken;
  const auto found = std::ranges::find_if(
      idle_, [&](const Buffer& buffer) { return buffer.bytes == bytes && buffer.is_staging == is_staging; });
  if (found == idle_.end()) return taken;
  taken.splice(taken.end(), idle_, found);
  idle_bytes_ -= bytes;
  return taken;
}

Memory PooledDevice::take(Index bytes, bool is_staging) {
  const auto taken = std::make_shared<std::list<Buffer>>(take_idle(bytes, is_staging));
  const auto allocate = [&] {
    taken->push_back({is_staging ? inner_->allocate_staging(bytes) : inner_->allocate(bytes), bytes, is_staging});
  };
  try {
    if (taken->empty()) allocate();
  } catch (const std::runtime_error&) {
    empty();
    allocate();
  }
  return (is_gpu() && !is_staging ? device_ : host_)
      .own(taken->front().memory.get(), bytes, [this, taken](std::byte* /*data*/) { give_back(*taken); });
}

void PooledDevice::give_back(std::list<Buffer>& buffer) {
  constexpr size_t most_buffers = 256;
  if (buffer.front().bytes > most_idle_bytes_) return buffer.clear();
  // As when memory is freed, work that still uses it must end first.
  wait_until_idle();
  const std::lock_guard lock(mutex_);
  idle_bytes_ += buffer.front().bytes;
  idle_.splice(idle_.begin(), buffer);
  for (; idle_bytes_ > most_idle_bytes_ || idle_.size() > most_buffers; idle_.pop_back())
    idle_bytes_ -= idle_.back().bytes;
}

}  // namespace slabflow
