// The operations that expand into correlations by FFT.
#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

/// What `convolve` and `correlate` are with `method: fft`.
struct FftCorrelation {
  static Schema schema();
  FftCorrelation(const Request& request, Signature& signature);
};

struct RichardsonLucy {
  static Schema schema();
  RichardsonLucy(const Request& request, Signature& signature);
};

}  // namespace slabflow
