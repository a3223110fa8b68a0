#include "io/read/chunk_cache.hpp"

#include <algorithm>

namespace slabflow {

Index ChunkCache::number_of(const std::string& array) {
  const std::lock_guard lock(mutex_);
  return numbers_.emplace(array, std::ssize(numbers_)).first->second;
}

void ChunkCache::allow(const ReadAllowance& allowance) {
  const std::lock_guard lock(mutex_);
  allowance_ = allowance;
  by_key_.clear();
  slots_.clear();
  idle_buffers_.clear();
}

ChunkCache::Slots::iterator ChunkCache::claim(const Key& key) {
  if (decoding_ >= allowance_.decoders) return slots_.end();
  const auto slot = std::ssize(slots_) < allowance_.chunks ? slots_.insert(slots_.end(), {key})
                                                           : std::ranges::find(slots_, 0, &Slot::users);
  if (slot == slots_.end()) return slot;
  if (slot->ready) by_key_.erase(slot->key);
  slot->key = key;
  slot->ready = false;
  slot->users = 1;
  return by_key_[key] = slot;
}

void ChunkCache::fill(Slots::iterator slot, const Decode& decode, std::unique_lock<std::mutex>& lock) {
  DecodeBuffers buffers;
  if (!idle_buffers_.empty()) {
    buffers = std::move(idle_buffers_.back());
    idle_buffers_.pop_back();
  }
  ++decoding_;
  lock.unlock();
  std::exception_ptr error;
  try {
    decode(slot->chunk, buffers);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  --decoding_;
  changed_.notify_all();
  if (error) {
    by_key_.erase(slot->key);
    slots_.erase(slot);
    std::rethrow_exception(error);
  }
  slot->ready = true;
  idle_buffers_.push_back(std::move(buffers));
}

void ChunkCache::with_chunk(const Key& key, const Decode& decode, const std::function<void(const std::byte*)>& use) {
  std::unique_lock lock(mutex_);
  auto slot = slots_.end();
  changed_.wait(lock, [&] {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return (slot = claim(key)) != slots_.end();
    if (!found->second->ready) return false;
    ++(slot = found->second)->users;
    return true;
  });
  slots_.splice(slots_.end(), slots_, slot);
  if (!slot->ready) fill(slot, decode, lock);
  lock.unlock();

  const auto release = [this](Slot* used) {
    const std::lock_guard again(mutex_);
    if (--used->users == 0) changed_.notify_all();
  };
  const std::unique_ptr<Slot, decltype(release)> held(&*slot, release);
  use(slot->chunk.data());
}

}  // namespace slabflow
