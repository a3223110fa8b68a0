#include "plugins/order/operations.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<Cumsum, SegmentTotals, SegmentCumsum, Sort, Argsort>("order", "Sorting and running sums");
}
