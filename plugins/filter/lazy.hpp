#pragma once

#include <mutex>
#include <optional>

namespace slabflow {

/// A value that the first thread to need it makes. Checking a job, or running it elsewhere, then costs nothing.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make&& make) const {
    const std::lock_guard lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
};

}  // namespace slabflow
