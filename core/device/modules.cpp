#include "core/device/modules.hpp"

#include "core/device/device.hpp"
#include "core/device/shared_library.hpp"

namespace slabflow::gpu {
namespace {

struct Driver {
  SharedLibrary library{{"libcuda.so.1"}, "is the NVIDIA driver installed?"};
  SLABFLOW_IMPORT(cuGetErrorString);
  SLABFLOW_IMPORT(cuModuleLoadData);
  SLABFLOW_IMPORT(cuModuleUnload);
  SLABFLOW_IMPORT(cuModuleGetFunction);
  SLABFLOW_IMPORT(cuFuncSetAttribute);
  SLABFLOW_IMPORT(cuLaunchKernel);
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

void check(CUresult result, const char* action, const char* kernel) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  driver().cuGetErrorString(result, &reason);
  fail("cannot {} the CUDA kernel {}: {}", action, kernel, reason);
}

}  // namespace

Modules::~Modules() {
  for (CUmodule module : modules_) driver().cuModuleUnload(module);
}

Modules::Loaded Modules::load(const slabflow_launch& launch) const {
  const TraceRange range("compile");
  Loaded loaded;
  check(driver().cuModuleLoadData(&loaded.module, compile_cached(launch, capability_, cache_).c_str()), "load",
        launch.entry);
  check(driver().cuModuleGetFunction(&loaded.function, loaded.module, launch.entry), "find", launch.entry);
  return loaded;
}

/// The limit only rises, since another thread may be about to launch the same kernel with more.
void Modules::allow_shared_bytes(CUfunction function, const slabflow_launch& launch) {
  const std::lock_guard lock(mutex_);
  if (launch.shared_bytes <= shared_limits_[function]) return;
  check(driver().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(launch.shared_bytes)),
        "give shared memory to", launch.entry);
  shared_limits_[function] = launch.shared_bytes;
}

void Modules::launch(const slabflow_launch& launch, CUstream stream) {
  if (std::ranges::count(launch.grid, 0U) > 0) return;
  std::unique_lock lock(mutex_);
  auto [entry, is_new] = kernels_.try_emplace({launch.headers, launch.entry, launch.program});
  // Deferred, so that the first thread to need it compiles it outside the lock, and the others wait.
  if (is_new) {
    entry->second = std::async(std::launch::deferred, [this, key = &entry->first] {
      const auto& [headers, name, program] = *key;
      const Loaded loaded = load({sizeof(slabflow_launch), headers, program.c_str(), name.c_str(), {}, {}, 0, nullptr});
      const std::lock_guard keep(mutex_);
      modules_.push_back(loaded.module);
      return loaded;
    });
  }
  const std::shared_future<Loaded> kernel = entry->second;
  lock.unlock();
  CUfunction function = kernel.get().function;
  constexpr uint32_t default_shared_limit = 48 << 10;
  if (launch.shared_bytes > default_shared_limit) allow_shared_bytes(function, launch);
  check(driver().cuLaunchKernel(function, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads[0],
                                launch.threads[1], launch.threads[2], launch.shared_bytes, stream, launch.arguments,
                                nullptr),
        "launch", launch.entry);
}

}  // namespace slabflow::gpu
