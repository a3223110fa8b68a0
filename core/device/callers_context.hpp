#pragma once

#include <dlfcn.h>

namespace slabflow {

/// Gives the thread back the CUDA context that it had, so that the caller's current device does not change.
class CallersContext {
 public:
  CallersContext() { call("cuCtxGetCurrent", &context_); }
  CallersContext(const CallersContext&) = delete;
  CallersContext& operator=(const CallersContext&) = delete;
  ~CallersContext() {
    call("cuCtxSetCurrent", context_);
    if (driver_ != nullptr) dlclose(driver_);
  }

 private:
  void call(const char* name, void* argument) const {
    if (void* function = driver_ != nullptr ? dlsym(driver_, name) : nullptr)
      reinterpret_cast<int (*)(void*)>(function)(argument);
  }

  void* driver_ = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* context_ = nullptr;
};

}  // namespace slabflow
