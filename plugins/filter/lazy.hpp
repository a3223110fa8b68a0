#pragma once

#include <mutex>
#include <optional>

namespace slabflow {

/// A value that is made when a thread first needs it. So a kernel is not written for a job that is only checked, or
/// that runs on the other back end.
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
