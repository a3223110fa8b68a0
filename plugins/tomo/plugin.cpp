#include "operations.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace tomo;
  return make_plugin<RemoveStripes, Shuffle, FindCenter, Paganin, Fbp, Backprojection>("tomo", "Tomography");
}
