// The filters that are cascades of passes.
#pragma once

#include "plugins/filter/cascade.hpp"

namespace slabflow {

struct MeanFilter : Cascade {
  static Schema schema();
  MeanFilter(const Request& request, Signature& signature);
};

struct GaussianFilter : Cascade {
  static Schema schema();
  GaussianFilter(const Request& request, Signature& signature);
};

struct Convolve : Cascade {
  static Schema schema();
  Convolve(const Request& request, Signature& signature);
};

struct Correlate : Cascade {
  static Schema schema();
  Correlate(const Request& request, Signature& signature);
};

struct Sobel : Cascade {
  static Schema schema();
  Sobel(const Request& request, Signature& signature);
};

}  // namespace slabflow
