#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace slabflow {

/// Threads that run one function each, and then wait for the next. One thread gives the orders.
class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Calls work(0) to work(count - 1), each on a thread of its own. The pool must be idle.
  void start(int count, std::function<void(int)> work);
  /// Waits up to `patience` for the work to end, and says whether it has.
  bool wait_for(std::chrono::microseconds patience);
  /// The first exception that any work has thrown.
  std::exception_ptr error() const;

 private:
  void serve(int member, long seen);

  mutable std::mutex mutex_;
  std::condition_variable ordered_;
  std::condition_variable idle_;
  std::function<void(int)> work_;
  long orders_ = 0;
  int count_ = 0;
  int busy_ = 0;
  bool dismissed_ = false;
  std::exception_ptr error_;
  std::vector<std::jthread> threads_;
};

}  // namespace slabflow
