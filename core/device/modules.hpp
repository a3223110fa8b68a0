#pragma once

#include <cuda.h>

#include <future>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <deque>
#include "core/device/compiler.hpp"

namespace slabflow::gpu {

/// The kernels that have been compiled for one GPU. Any thread whose current context is that GPU's may use it.
class Modules {
 public:
  explicit Modules(int capability) : capability_(capability) {}
  Modules(const Modules&) = delete;
  Modules& operator=(const Modules&) = delete;
  ~Modules();

  void launch(const slabflow_launch& launch, CUstream stream);
  /// Compiles on a thread of its own, with a few at work at once.
  void compile_ahead(const slabflow_launch& launch);

 private:
  /// Whichever thread first needs a step does it, and the others wait for that one.
  struct Kernel {
    std::shared_future<std::string> code;
    std::shared_future<CUfunction> function;
  };
  /// The texts of headers live as long as their plugin, and their tables need not.
  using Key = std::tuple<std::vector<const char*>, std::string, std::string>;

  /// Also says whether it is new.
  std::pair<const Kernel&, bool> kernel_for(const slabflow_launch& launch);
  void compile_waiting();
  void allow_shared_bytes(CUfunction function, const slabflow_launch& launch);

  int capability_;
  std::filesystem::path cache_ = default_cache_folder();
  std::mutex mutex_;
  std::map<Key, Kernel> kernels_;
  std::deque<std::shared_future<std::string>> waiting_;
  std::vector<std::future<void>> compilers_;
  int busy_compilers_ = 0;
  std::map<CUfunction, uint32_t> shared_limits_;
  std::vector<CUmodule> modules_;
};

}  // namespace slabflow::gpu
