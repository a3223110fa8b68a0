// A device that keeps freed buffers for later runs, since getting memory from a driver takes longer than a small job.
#pragma once

#include <list>
#include <mutex>

#include "core/device/device.hpp"

namespace slabflow {

class PooledDevice : public Device {
 public:
  /// It keeps up to `most_idle_bytes` that nobody uses, and gives up the oldest first.
  PooledDevice(std::shared_ptr<Device> inner, Index most_idle_bytes)
      : inner_(std::move(inner)), most_idle_bytes_(most_idle_bytes) {}

  bool is_gpu() const override { return inner_->is_gpu(); }
  std::string name() const override { return inner_->name(); }
  int multiprocessors() const override { return inner_->multiprocessors(); }
  int capability() const override { return inner_->capability(); }
  Index free_bytes() const override;
  void wait_until_idle() override { inner_->wait_until_idle(); }
  Memory allocate(Index bytes) override { return take(bytes, false); }
  Memory allocate_staging(Index bytes) override { return take(bytes, is_gpu()); }
  std::unique_ptr<Queue> make_queue(Meter& meter, bool urgent) override { return inner_->make_queue(meter, urgent); }
  void compile_ahead(const slabflow_launch& launch) override { inner_->compile_ahead(launch); }

  /// Frees the buffers that nobody uses.
  void empty();

 private:
  struct Buffer {
    Memory memory;
    Index bytes;
    bool is_staging;
  };

  Memory take(Index bytes, bool is_staging);
  /// A buffer that suits, as a list of one; or else an empty list.
  std::list<Buffer> take_idle(Index bytes, bool is_staging);
  void give_back(std::list<Buffer>& buffer);

  std::shared_ptr<Device> inner_;
  Index most_idle_bytes_;
  mutable std::mutex mutex_;
  std::list<Buffer> idle_;  ///< the latest first
  Index idle_bytes_ = 0;
};

}  // namespace slabflow
