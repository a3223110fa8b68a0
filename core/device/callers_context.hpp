#pragma once

#include <dlfcn.h>

#include <atomic>

namespace slabflow {

/// Gives the thread back the CUDA context that it had, so that the caller's current device does not change.
class CallersContext {
 public:
  CallersContext() { call("cuCtxGetCurrent", &context_); }
  CallersContext(const CallersContext&) = delete;
  CallersContext& operator=(const CallersContext&) = delete;
  ~CallersContext() { call("cuCtxSetCurrent", context_); }

 private:
  /// It does nothing while the process has not loaded the driver.
  static void call(const char* name, void* argument) {
    static std::atomic<void*> driver = nullptr;
    if (driver == nullptr) driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (void* function = driver != nullptr ? dlsym(driver, name) : nullptr)
      reinterpret_cast<int (*)(void*)>(function)(argument);
  }

  void* context_ = nullptr;
};

}  // namespace slabflow
