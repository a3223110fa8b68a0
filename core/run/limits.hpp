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

Index peak_resident_bytes();

/// Whether Slurm has given this job GPUs.
bool slurm_gave_gpus();

}  // namespace slabflow
