// The limits that the system, a cgroup and Slurm put on this process.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// The CPUs that this process may run on.
std::vector<Index> allowed_cpus();

/// The number of CPUs that the cgroup's quota amounts to. `root` stands for `/`.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// What all processes of this job on this node may use together: the least of the memory that is available, the
/// cgroup's limit and Slurm's.
Index node_memory(const std::filesystem::path& root = "/");

/// What this process may still map, if `ulimit -v` or `ulimit -d` limits that.
std::optional<Index> address_room();
/// The addresses that a thread takes for its stack and its heap, however little of them it uses.
Index addresses_of_a_thread();
/// How many files this process may have open.
Index descriptor_limit();

Index peak_resident_bytes();
/// Such as `AMD EPYC 7763 64-Core Processor`, or empty if the system does not say.
std::string cpu_name();

/// Whether Slurm has given this job GPUs.
bool slurm_gave_gpus();

}  // namespace slabflow
