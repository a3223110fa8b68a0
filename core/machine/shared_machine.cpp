#include "core/machine/shared_machine.hpp"

namespace slabflow {
namespace {

/// Surveying the machine takes longer than a small job, so jobs that follow one another closely share a survey.
constexpr double seconds_between_surveys = 1;
constexpr Index most_idle_host_bytes = Index{256} << 20;

}  // namespace

Machine SharedMachine::claim(const Communicator& comm, const MachineOptions& wishes) {
  const bool is_alone = comm.size() == 1;
  if (is_alone && wishes == last_wishes_ && Meter::now() - last_time_ < seconds_between_surveys) return last_;
  Machine machine = claim_machine(comm, wishes, [this](const GpuInfo* gpu) { return device_for(gpu); });
  if (machine.resources.on_gpu && !wishes.memory) machine.resources.device_bytes /= 2;
  if (is_alone) std::tie(last_, last_wishes_, last_time_) = std::tuple(machine, wishes, Meter::now());
  return machine;
}

void SharedMachine::free_idle_buffers() {
  for (const auto& [ordinal, device] : devices_) device->empty();
}

std::shared_ptr<Device> SharedMachine::device_for(const GpuInfo* gpu) {
  const int ordinal = gpu != nullptr ? gpu->ordinal : -1;
  if (!devices_.contains(ordinal)) {
    devices_[ordinal] =
        std::make_shared<PooledDevice>(open_device(gpu), gpu != nullptr ? gpu->bytes / 8 : most_idle_host_bytes);
  }
  return devices_[ordinal];
}

}  // namespace slabflow
