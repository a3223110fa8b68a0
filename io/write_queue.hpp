#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "core/base/box.hpp"
#include "core/comm/write_budget.hpp"

namespace slabflow {

/// Bytes that lanes have made, waiting for the thread that may call MPI.
class WriteQueue {
 public:
  struct Item {
    int entry = 0;
    Box box;
    std::vector<std::byte> bytes;
  };

  explicit WriteQueue(WriteBudget& budget) : budget_(budget) {}

  /// Waits while the budget is spent.
  void push(Item item) {
    budget_.claim(std::ssize(item.bytes));
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }

  std::vector<Item> take() {
    const std::lock_guard lock(mutex_);
    for (const Item& item : items_) budget_.release(std::ssize(item.bytes));
    return std::exchange(items_, {});
  }

 private:
  WriteBudget& budget_;
  std::vector<Item> items_;
  std::mutex mutex_;
};

}  // namespace slabflow
