#pragma once

#include <condition_variable>
#include <mutex>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// Bounds the bytes that wait for a pump in the sinks of all outputs together.
class WriteBudget {
 public:
  explicit WriteBudget(Index limit) : limit_(limit) {}

  /// Waits until there is room, or nothing else waits.
  void claim(Index bytes) {
    std::unique_lock lock(mutex_);
    ++waiting_;
    released_.wait(lock, [&] { return claimed_ == 0 || claimed_ + bytes <= limit_; });
    --waiting_;
    claimed_ += bytes;
  }

  void release(Index bytes) {
    const std::lock_guard lock(mutex_);
    claimed_ -= bytes;
    released_.notify_all();
  }

  /// Whether so much has gathered that a pump should not wait for more.
  bool holds_a_batch() {
    const std::lock_guard lock(mutex_);
    return waiting_ > 0 || claimed_ >= limit_ / 2;
  }

 private:
  Index limit_;
  Index claimed_ = 0;
  int waiting_ = 0;
  std::mutex mutex_;
  std::condition_variable released_;
};

}  // namespace slabflow
