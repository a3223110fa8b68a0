// The machine of a program that runs many jobs, and has uses of its own for the memory.
#pragma once

#include <map>

#include "core/device/pooled_device.hpp"
#include "core/machine/machine.hpp"

namespace slabflow {

/// It keeps each device from job to job, with its context, its kernels and its buffers. One thread uses it at a time.
class SharedMachine {
 public:
  /// Collective. Unless the wishes name the memory, a job gets half of what is free on a GPU. Throws AgreedError.
  Machine claim(const Communicator& comm, const MachineOptions& wishes);
  void free_idle_buffers();

 private:
  std::shared_ptr<Device> device_for(const GpuInfo* gpu);

  std::map<int, std::shared_ptr<PooledDevice>> devices_;  ///< by ordinal, and -1 for the CPU
  /// The last claim of a process that was alone.
  Machine last_;
  MachineOptions last_wishes_;
  double last_time_ = -HUGE_VAL;
};

}  // namespace slabflow
