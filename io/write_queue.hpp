#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "core/base/box.hpp"

namespace slabflow {

/// Bytes that lanes have made, waiting for the thread that may call MPI.
class WriteQueue {
 public:
  struct Item {
    int entry = 0;
    Box box;
    std::vector<std::byte> bytes;
  };

  explicit WriteQueue(Index limit) : limit_(limit) {}

  /// Waits while the queue is full.
  void push(Item item) {
    std::unique_lock lock(mutex_);
    emptied_.wait(lock, [&] { return items_.empty() || bytes_ + std::ssize(item.bytes) <= limit_; });
    bytes_ += std::ssize(item.bytes);
    items_.push_back(std::move(item));
  }

  std::vector<Item> take() {
    const std::lock_guard lock(mutex_);
    bytes_ = 0;
    emptied_.notify_all();
    return std::exchange(items_, {});
  }

 private:
  Index limit_;
  Index bytes_ = 0;
  std::vector<Item> items_;
  std::mutex mutex_;
  std::condition_variable emptied_;
};

}  // namespace slabflow
