// The least and the greatest element of a window, and the filters that consist of those.
#pragma once

#include "plugins/filter/footprint.hpp"

namespace slabflow {

/// A dilation is the maximum over the mirrored window, which undoes the shift of an erosion that is not symmetric.
enum class Morphology { minimum, maximum, dilation, opening, closing, top_hat };

Schema morphology_schema(Morphology kind);

class ExtremeFilter : public Cascade {
 public:
  ExtremeFilter(Morphology kind, const Request& request, Signature& signature);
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
