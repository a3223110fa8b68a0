#pragma once

#include <cuda.h>

#include <future>
#include <map>
#include <mutex>
#include <string>
#include <vector>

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

 private:
  struct Loaded {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
  };
  using Key = std::tuple<const slabflow_source*, std::string, std::string>;

  Loaded load(const slabflow_launch& launch) const;
  void allow_shared_bytes(CUfunction function, const slabflow_launch& launch);

  int capability_;
  std::filesystem::path cache_ = default_cache_folder();
  std::mutex mutex_;
  std::map<Key, std::shared_future<Loaded>> kernels_;
  std::map<CUfunction, uint32_t> shared_limits_;
  std::vector<CUmodule> modules_;
};

}  // namespace slabflow::gpu
