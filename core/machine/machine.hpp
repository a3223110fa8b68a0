// What a rank may use of the machine that it runs on.
#pragma once

#include <optional>

#include "core/base/resources.hpp"
#include "core/comm/communicator.hpp"
#include "core/device/device.hpp"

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
};

struct Machine {
  std::shared_ptr<Device> device;
  Resources resources;
  /// Which back end was chosen and why, and whatever else a user should know.
  std::vector<std::string> notices{};
  bool shares_gpus = false;
  bool shares_cores = false;
};

/// Collective. Throws AgreedError.
Machine claim_machine(const Communicator& comm, const MachineOptions& options);

/// The host memory that a rank needs beside its buffers, and what it takes for those if it has `rank_bytes` in all.
Index overhead_bytes(bool on_gpu);
Index host_bytes_within(Index rank_bytes, bool on_gpu);

/// What a rank would get on the CPU here, if `ranks` shared this machine. It needs no MPI.
Resources estimate_resources(int ranks, const MachineOptions& options);

}  // namespace slabflow
