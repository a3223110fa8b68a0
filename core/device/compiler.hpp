// Run-time compilation of CUDA. It needs no GPU.
#pragma once

#include <filesystem>
#include <string>

#include "slabflow/plugin.h"

namespace slabflow {

/// SLABFLOW_CACHE_DIR, or slabflow's folder in the user's cache. Empty if there is neither.
std::filesystem::path default_cache_folder();

/// Gives code for cuModuleLoadData, for GPUs of this capability (90 for sm_90).
/// Any number of processes may share the cache; one that cannot be written, or a damaged entry, only costs time.
std::string compile_cached(const slabflow_launch& launch, int capability, const std::filesystem::path& cache);

}  // namespace slabflow
