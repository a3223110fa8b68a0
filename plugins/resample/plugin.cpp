#include "plugins/resample/resampling.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<Shift, Zoom, Rotate, AffineTransform, Interpolation>("resample", "Resampling");
}
