// Launches a fused program.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "core/base/view.hpp"
#include "core/fusion/cuda_source.hpp"

namespace slabflow::fusion {

/// Many threads may call run() at once. The program must outlive the kernel.
class Kernel {
 public:
  explicit Kernel(const Program& program);

  /// `operands` are the inputs, seen with the axes of the result, and then the outputs. The data of a reduction's
  /// operand is its state. An output without data is not computed, and inputs that only such outputs need may lack data
  /// too. `uniforms` has the bits of each uniform term. If `scalars` points to a table on the device, the terms that
  /// have an `on_device` form read that instead.
  void run(std::span<const View> operands, std::vector<Index> uniforms, const Index* scalars, int multiprocessors,
           const std::function<void(const slabflow_launch&)>& launch) const;

 private:
  const std::string& source_for(const std::vector<Use>& uses, bool reads_table) const;

  const Program& program_;
  Layout layout_;
  std::vector<slabflow_source> headers_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::vector<Use>, bool>, std::string> sources_;
};

}  // namespace slabflow::fusion
