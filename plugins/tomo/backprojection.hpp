#pragma once

#include "backprojection.cuh"
#include "slabflow/plugin.hpp"

namespace tomo {

void smear_on_cpu(const Smearing& call, slabflow::DType real);

}  // namespace tomo
