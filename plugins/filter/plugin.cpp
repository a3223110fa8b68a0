#include "plugins/filter/derivatives.hpp"
#include "plugins/filter/filters.hpp"
#include "plugins/filter/median.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<MeanFilter, GaussianFilter, Convolve, Correlate, Sobel, Laplace, Gradient, MedianFilter,
                     MinimumFilter, MaximumFilter>("filter");
}
