#pragma once

#include <cstddef>
#include <utility>

#include "slabflow/plugin.hpp"

namespace slabflow {

/// Lays arrays out one after another. Over no memory, it only finds how much they need.
class WorkspaceLayout {
 public:
  explicit WorkspaceLayout(void* memory = nullptr) : start_(static_cast<std::byte*>(memory)) {}

  template <class T>
  T* take(Index count) {
    const Index offset = std::exchange(bytes_, bytes_ + round_up(count * Index{sizeof(T)}, 256));
    return start_ == nullptr ? nullptr : reinterpret_cast<T*>(start_ + offset);
  }
  Index bytes() const { return bytes_; }

 private:
  std::byte* start_;
  Index bytes_ = 0;
};

}  // namespace slabflow
