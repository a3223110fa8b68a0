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

struct MinimumFilter : Cascade {
  static Schema schema();
  MinimumFilter(const Request& request, Signature& signature);
};

struct MaximumFilter : Cascade {
  static Schema schema();
  MaximumFilter(const Request& request, Signature& signature);
};

/// The least or greatest element of the window `size`.
Recipe extreme_recipe(const Request& request, Join join);

}  // namespace slabflow
