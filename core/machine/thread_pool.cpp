#include "core/machine/thread_pool.hpp"

#include <system_error>

#include "core/base/error.hpp"

namespace slabflow {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
  }
  ordered_.notify_all();
}

void ThreadPool::start(int count, std::function<void(int)> work) {
  try {
    while (std::ssize(threads_) < count)
      threads_.emplace_back(&ThreadPool::serve, this, static_cast<int>(threads_.size()), orders_);
  } catch (const std::system_error& error) {
    fail("the system lets a rank start only {} of its {} threads ({}); give fewer --threads, or raise ulimit -u and -v",
         threads_.size(), count, error.code().message());
  }
  {
    const std::lock_guard lock(mutex_);
    work_ = std::move(work);
    count_ = busy_ = count;
    ++orders_;
  }
  ordered_.notify_all();
}

bool ThreadPool::wait_for(std::chrono::microseconds patience) {
  std::unique_lock lock(mutex_);
  return idle_.wait_for(lock, patience, [&] { return busy_ == 0; });
}

std::exception_ptr ThreadPool::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

void ThreadPool::serve(int member, long seen) {
  std::unique_lock lock(mutex_);
  while (true) {
    ordered_.wait(lock, [&] { return dismissed_ || orders_ != seen; });
    if (dismissed_) return;
    seen = orders_;
    if (member >= count_) continue;
    lock.unlock();
    std::exception_ptr thrown;
    try {
      work_(member);
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    if (!error_) error_ = thrown;
    if (--busy_ == 0) idle_.notify_one();
  }
}

}  // namespace slabflow
