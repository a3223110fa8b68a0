// watershed, as the steps of flooding.hpp.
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
