#pragma once

#include "core/device/device.hpp"

namespace slabflow {

/// Does its work at once, on the calling thread.
class CpuQueue : public Queue {
 public:
  explicit CpuQueue(Meter& meter) : meter_(meter) {}
  void copy(const View& from, const View& to) override { copy_on_host(from, to); }
  void fill(Index* words, Index count, Index value) override { std::fill_n(words, count, value); }
  void fill_ghosts(const GhostFill& fill) override { fill_ghosts_on_host(fill); }
  void mark_nan(const View& view, Index* least, Index mark) override;
  void upload(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void launch(const slabflow_launch& launch) override;
  void timed(Phase phase, Index bytes, const std::function<void()>& enqueue) override {
    meter_.time(phase, bytes, enqueue);
  }

 private:
  Meter& meter_;
};

class CpuDevice : public Device {
 public:
  std::string name() const override { return "CPU"; }
  std::unique_ptr<Queue> make_queue(Meter& meter, bool /*urgent*/) override {
    return std::make_unique<CpuQueue>(meter);
  }
};

}  // namespace slabflow
