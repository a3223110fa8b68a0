// What the generated kernel of a formula includes.
#pragma once

#include "core/formula/element_math.hpp"
#include "slabflow/private/rows.cuh"

namespace slabflow {

/// Values that are the same for all elements but known only at run time.
template <int Count>
struct Uniforms {
  uint64_t bits[Count];
};

}  // namespace slabflow
