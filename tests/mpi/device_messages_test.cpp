#include "core/machine/device_messages.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "core/device/cpu.hpp"

namespace slabflow::test {
namespace {

/// Like a GPU, it hands out addresses that the CPU may not touch, and keeps the bytes elsewhere.
class DistantDevice : public CpuDevice {
 public:
  Memory allocate(Index bytes) override {
    bytes_.resize(bytes);
    addresses_ = static_cast<std::byte*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return {addresses_, [bytes](std::byte* memory) { munmap(memory, bytes); }};
  }
  std::unique_ptr<Queue> make_queue(Meter& meter, bool /*urgent*/) override {
    return std::make_unique<DistantQueue>(meter, *this);
  }

 private:
  struct DistantQueue : CpuQueue {
    DistantQueue(Meter& meter, DistantDevice& owner) : CpuQueue(meter), device(owner) {}
    void upload(void* to, const void* from, Index bytes) override { std::memcpy(device.behind(to), from, bytes); }
    void download(void* to, const void* from, Index bytes) override { std::memcpy(to, device.behind(from), bytes); }
    DistantDevice& device;
  };

  std::byte* behind(const void* address) {
    return bytes_.data() + (static_cast<const std::byte*>(address) - addresses_);
  }

  std::byte* addresses_ = nullptr;
  std::vector<std::byte> bytes_;
};

class DeviceMessages : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, DeviceMessages, testing::Values("cpu"), [](const auto& each) { return each.param; });

TEST_P(DeviceMessages, AreUsedOnlyIfATrialArrives) {
  const Communicator comm(MPI_COMM_WORLD);
  if (comm.size() == 1) return;
  CpuDevice within_reach;
  DistantDevice out_of_reach;
  EXPECT_TRUE(can_send_device_memory(comm, within_reach));
  EXPECT_FALSE(can_send_device_memory(comm, out_of_reach));
}

}  // namespace
}  // namespace slabflow::test
