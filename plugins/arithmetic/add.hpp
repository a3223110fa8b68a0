#pragma once

#include "slabflow/private/rows.hpp"

namespace slabflow {

/// The formula a + b + ..., from left to right.
class Add {
 public:
  static Schema schema();
  Add(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;

 private:
  /// Operand 0 is the output.
  static RowWalk walk(const Call& call);

  /// The type of the sum of the first two inputs, of the first three, and so on.
  std::vector<DType> partial_types_;
};

}  // namespace slabflow
