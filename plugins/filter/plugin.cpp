#include "plugins/filter/derivatives.hpp"
#include "plugins/filter/filters.hpp"
#include "plugins/filter/median.hpp"
#include "plugins/filter/morphology.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<MeanFilter, GaussianFilter, Convolve, Correlate, Sobel, Laplace, Gradient, MedianFilter,
                     MorphologyOf<Morphology::minimum>, MorphologyOf<Morphology::maximum>,
                     MorphologyOf<Morphology::dilation>, MorphologyOf<Morphology::opening>,
                     MorphologyOf<Morphology::closing>, MorphologyOf<Morphology::top_hat>>("filter", "Filters");
}
