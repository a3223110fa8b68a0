// Launches a fused program.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "core/base/view.hpp"
#include "core/fusion/cuda_source.hpp"

namespace slabflow::fusion {

/// It may run on many threads at once. The program must outlive it.
class Kernel {
 public:
  explicit Kernel(const Program& program);

  /// `operands` are the inputs, seen with the axes of the result, and then the outputs. That of a reduction has its
  /// state for data. Outputs without data are not made, and inputs that only those need may have none either.
  /// `uniforms` has the bits of each uniform term. With a table of `scalars` on the device, those that can use it do.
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
