// watershed, which expands into the kernels of flooding.hpp:
//
// 1. A loop finds each element's level, which is the lowest height that a flood from some marker must rise to reach it.
// 2. A loop counts each element's steps across its plateau of equal levels, from a marker or a lower element.
// 3. Each element finds its way downhill, to the neighbour with the least level and steps.
// 4. A loop carries the labels of the markers up those ways.
#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

struct Watershed {
  static Schema schema();
  Watershed(const Request& request, Signature& signature);
};

/// Turns elements into integers that sort as they do, with NaN last. The greatest integer stands outside the mask.
struct Heights {
  static Schema schema();
  Heights(const Request& request, Signature& signature);
  static void run_cpu(const Call& call);
  static void run_cuda(const Call& call);
  static Index workspace_bytes(const Index* /*shape*/, bool /*on_gpu*/) { return sizeof(int32_t); }
};

}  // namespace slabflow
