#include "plugins/shape/operations.hpp"

const slabflow_plugin* slabflow_plugin_entry() {
  using namespace slabflow;
  return make_plugin<Transpose, Flip, Roll, Reshape, Concatenate, Stack, Pad, Take>("shape",
                                                                                    "Selecting and rearranging");
}
