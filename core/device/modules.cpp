#include "core/device/modules.hpp"

#include <sched.h>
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
  {
    const std::lock_guard lock(mutex_);
    waiting_.clear();
  }
  compilers_.clear();
  for (CUmodule module : modules_) driver().cuModuleUnload(module);
}

std::pair<const Modules::Kernel&, bool> Modules::kernel_for(const slabflow_launch& launch) {
  std::vector<slabflow_source> headers;
  std::vector<const char*> texts;
  for (const slabflow_source* header = launch.headers; header != nullptr && header->name != nullptr; ++header)
    texts.push_back(headers.emplace_back(*header).text);
  headers.push_back({});
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = kernels_.try_emplace({std::move(texts), launch.entry, launch.program});
  Kernel& kernel = entry->second;
  if (!is_new) return {kernel, false};
  const char* name = std::get<1>(entry->first).c_str();
  kernel.code = std::async(std::launch::deferred, [this, headers, name, program = std::get<2>(entry->first).c_str()] {
    const TraceRange range("compile");
    return compile_cached({sizeof(slabflow_launch), headers.data(), program, name, {}, {}, 0, nullptr}, capability_,
                          cache_);
  });
  kernel.function = std::async(std::launch::deferred, [this, name, code = kernel.code] {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    check(driver().cuModuleLoadData(&module, code.get().c_str()), "load", name);
    check(driver().cuModuleGetFunction(&function, module, name), "find", name);
    const std::lock_guard keep(mutex_);
    modules_.push_back(module);
    return function;
  });
  return {kernel, true};
}

void Modules::compile_ahead(const slabflow_launch& launch) {
  // Each takes about 100 MiB.
  constexpr int most_compilers = 4;
  const auto [kernel, is_new] = kernel_for(launch);
  if (!is_new) return;
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
  const std::lock_guard lock(mutex_);
  waiting_.push_back(kernel.code);
  if (busy_compilers_ >= std::min(count, most_compilers)) return;
  std::erase_if(compilers_, [](const std::future<void>& compiler) {
    return compiler.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  compilers_.push_back(std::async(std::launch::async, &Modules::compile_waiting, this));
  ++busy_compilers_;
}

void Modules::compile_waiting() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const std::shared_future<std::string> code = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    code.wait();
    lock.lock();
  }
  --busy_compilers_;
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
  CUfunction function = std::shared_future(kernel_for(launch).first.function).get();
  constexpr uint32_t default_shared_limit = 48 << 10;
  if (launch.shared_bytes > default_shared_limit) allow_shared_bytes(function, launch);
  check(driver().cuLaunchKernel(function, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads[0],
                                launch.threads[1], launch.threads[2], launch.shared_bytes, stream, launch.arguments,
                                nullptr),
        "launch", launch.entry);
}

}  // namespace slabflow::gpu
