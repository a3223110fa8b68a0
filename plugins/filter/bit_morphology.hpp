#pragma once

#include "plugins/filter/footprint.hpp"

namespace slabflow {

/// The host's side of bit_morphology.cuh, for a window with a footprint.
class BitMorphology {
 public:
  /// Nothing for a window whose code would take too long to compile.
  static std::optional<BitMorphology> of(const Footprint& footprint, int ndim, Join join);

  Index workspace_bytes(const Index* shape) const;
  void run_cuda(const Call& call) const;

 private:
  BitMorphology(const Reach& reach, int ndim, std::string taps) : reach_(reach), ndim_(ndim), taps_(std::move(taps)) {}

  Reach reach_;
  int ndim_;
  std::string taps_;
};

}  // namespace slabflow
