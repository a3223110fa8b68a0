// The least and the greatest element of a window, and the filters that consist of those.
#pragma once

#include "plugins/filter/bit_morphology.hpp"

namespace slabflow {

/// A dilation is the maximum over the mirrored window, which undoes the shift of an erosion that is not symmetric.
enum class Morphology { minimum, maximum, dilation, opening, closing, top_hat };

Schema morphology_schema(Morphology kind);

class ExtremeFilter : public Cascade {
 public:
  ExtremeFilter(Morphology kind, const Request& request, Signature& signature);
  void run_cuda(const Call& call) const { in_bits_ ? in_bits_->run_cuda(call) : Cascade::run_cuda(call); }
  Index workspace_bytes(const Index* shape, bool on_gpu) const {
    return on_gpu && in_bits_ ? in_bits_->workspace_bytes(shape) : Cascade::workspace_bytes(shape, on_gpu);
  }

 private:
  std::optional<BitMorphology> in_bits_;
};

struct CompoundFilter {
  CompoundFilter(Morphology kind, const Request& request, Signature& signature);
};

template <Morphology Kind>
struct MorphologyOf : Either<Kind <= Morphology::dilation, ExtremeFilter, CompoundFilter> {
  static Schema schema() { return morphology_schema(Kind); }
  MorphologyOf(const Request& request, Signature& signature)
      : Either<Kind <= Morphology::dilation, ExtremeFilter, CompoundFilter>(Kind, request, signature) {}
};

}  // namespace slabflow
