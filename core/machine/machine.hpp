// What a rank may use of the machine that it runs on.
#pragma once

#include <optional>

#include "core/base/resources.hpp"
#include "core/comm/communicator.hpp"
#include "core/device/cuda.hpp"

namespace slabflow {

enum class Backend { automatic, cuda, cpu };

inline const std::vector<std::string> backend_names{"auto", "cuda", "cpu"};
inline constexpr int most_threads = 4096;

/// Throws UserError.
Backend parse_backend(const std::string& name);
const std::string& backend_name(bool on_gpu);

struct MachineOptions {
  Backend backend = Backend::automatic;
  std::optional<Index> memory{};
  std::optional<int> threads{};
  /// The job asks Slurm for GPUs, so that inside an allocation it must find some.
  bool expects_gpus = false;
  /// The ordinal of the only GPU that this rank may take.
  std::optional<int> gpu{};
  /// The process is slabflow's own, and may be kept on the cores near its GPU.
  bool may_bind = false;

  bool operator==(const MachineOptions&) const = default;
};

struct Machine {
  std::shared_ptr<Device> device;
  Resources resources;
  /// Which back end was chosen and why, and whatever else a user should know.
  std::vector<std::string> notices{};
  /// The ordinal of this rank's GPU, or -1 on the CPU.
  int gpu = -1;
  int nodes = 1;
  /// The number of GPUs that all ranks use together.
  int gpus = 0;
  bool shares_gpus = false;
  bool shares_cores = false;
};

/// Collective. A calling program may have given its ranks different wishes. This throws AgreedError if their back ends
/// differ, and has all run on GPUs if any must take a certain GPU.
void agree_on_backend(const Communicator& comm, MachineOptions& wishes);

/// Gives the device for a GPU, or for the CPU if that is null.
using DeviceOpener = std::function<std::shared_ptr<Device>(const GpuInfo*)>;
std::shared_ptr<Device> open_device(const GpuInfo* gpu);

/// Collective. Throws AgreedError.
Machine claim_machine(const Communicator& comm, const MachineOptions& options, const DeviceOpener& open = open_device);

/// Gives the host memory that a rank needs beside its buffers.
Index overhead_bytes(bool on_gpu);
/// Gives the host memory that a rank takes for buffers by default, if it has `rank_bytes` in all.
Index host_bytes_within(Index rank_bytes, bool on_gpu);

/// What a rank would get on the CPU here, if `ranks` shared this machine. It needs no MPI.
Resources estimate_resources(int ranks, const MachineOptions& options);

}  // namespace slabflow
