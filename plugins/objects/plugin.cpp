#include "plugins/objects/distance/distance.hpp"
#include "plugins/objects/distance/thickness.hpp"
#include "plugins/objects/label/labelling.hpp"
#include "plugins/objects/watershed/flooding.hpp"
#include "plugins/objects/watershed/watershed.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<LabellingFor<Purpose::label>, LabellingFor<Purpose::fill_holes>,
                     LabellingFor<Purpose::clear_border>, LabellingFor<Purpose::remove_small_objects>,
                     DistanceTransform, DistanceAlong, LocalThickness, Ridge, PaintBalls, Watershed, Heights, Flood,
                     Downhill, Descend>("objects", "Objects and distances");
}
