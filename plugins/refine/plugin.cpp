#include "plugins/refine/peaks.hpp"
#include "plugins/refine/refine.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  return slabflow::make_plugin<slabflow::Refine, slabflow::FindPeaks>("refine", "Adaptive meshes and peaks");
}
