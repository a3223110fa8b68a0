// A back end: its memory, and queues of work on it.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "core/base/boundary.hpp"
#include "core/device/meter.hpp"

namespace slabflow {

/// Aligned to 256 bytes at least. It must not outlive its device.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Runs work in order, possibly later than it is asked for. One thread uses it at a time, after calling enter().
class Queue {
 public:
  virtual ~Queue() = default;
  virtual void enter() {}

  /// The views have one type and shape, and `from` may have any strides.
  virtual void copy(const View& from, const View& to) = 0;
  virtual void fill(Index* words, Index count, Index value) = 0;
  virtual void fill_ghosts(const GhostFill& fill) = 0;
  /// Lowers `least`, which other queues may share, to `mark` if the real elements of the view hold a NaN.
  virtual void mark_nan(const View& view, Index* least, Index mark) = 0;
  /// Staging memory is used when the copy's turn comes; other host memory is read before upload returns.
  virtual void upload(void* to, const void* from, Index bytes) = 0;
  virtual void download(void* to, const void* from, Index bytes) = 0;
  virtual void launch(const slabflow_launch& launch) = 0;

  /// wait() returns when all is done that came before the last mark() of that slot, 0 or 1.
  virtual void mark(int /*slot*/) {}
  virtual void wait(int /*slot*/) {}
  virtual void finish() {}

  /// Adds the time of the work that `enqueue` asks for to the meter, by the time of the next finish().
  virtual void timed(Phase phase, Index bytes, const std::function<void()>& enqueue) = 0;
  /// Gives a function that queues again, each time it is called, the kernels and copies that `enqueue` asks for; they
  /// are not run meanwhile. It is empty if `enqueue` throws, as it does if it moves data to or from the host, or waits.
  virtual std::function<void()> record(const std::function<void()>& /*enqueue*/) { return {}; }
  virtual void* stream() const { return nullptr; }
};

class Device {
 public:
  virtual ~Device() = default;
  virtual bool is_gpu() const { return false; }
  virtual std::string name() const = 0;
  virtual int multiprocessors() const { return 0; }
  /// 90 for sm_90.
  virtual int capability() const { return 0; }
  virtual Index free_bytes() const { return 0; }
  /// Waits for all work on the device, whoever has queued it. Any thread may call it.
  virtual void wait_until_idle() {}

  /// Memory that kernels use.
  virtual Memory allocate(Index bytes) { return allocate_host(bytes); }
  /// Host memory that transfers use at full speed.
  virtual Memory allocate_staging(Index bytes) { return allocate_host(bytes); }
  Memory allocate_host(Index bytes);

  /// The work of an urgent queue goes ahead of the others'.
  virtual std::unique_ptr<Queue> make_queue(Meter& meter, bool urgent) = 0;

  /// Begins to compile a kernel that will be launched later. Only its text counts.
  virtual void compile_ahead(const slabflow_launch& /*launch*/) {}

  Index peak_host_bytes() const { return host_.peak; }
  Index peak_device_bytes() const { return device_.peak; }

 protected:
  struct Usage {
    std::atomic<Index> now = 0;
    std::atomic<Index> peak = 0;
    /// Counts `bytes` until `release` has been called.
    Memory own(void* data, Index bytes, std::function<void(std::byte*)> release);
  };
  Usage host_;
  Usage device_;
};

/// Marks a stretch of a thread's time for Nsight Systems.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace slabflow
