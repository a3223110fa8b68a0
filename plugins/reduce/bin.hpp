#pragma once

#include "plugins/reduce/folding.hpp"

namespace slabflow {

/// Block means.
class Bin {
 public:
  static Schema schema();
  Bin(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const { mean_.run_cpu(call, slice(call)); }
  void run_cuda(const Call& call) const { mean_.run_cuda(call, slice(call)); }

 private:
  SlicedBlock slice(const Call& call) const;

  std::array<Index, max_axes> factors_{};
  Folding mean_{{Fold::mean}};
};

}  // namespace slabflow
