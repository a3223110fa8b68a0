// Launches the kernels of line.cuh.
#pragma once

#include "plugins/filter/cascade.hpp"

namespace slabflow {

/// Whether those kernels can take this pass: it must be long, lie along one axis, and have a tap at every place.
bool is_long_line(const Pass& pass, Join join, const Array& input);

/// `table` has room for the weights. The ending may not need earlier chains.
void run_long_line(const Call& call, const Pass& pass, const Recipe& recipe, Ending ending, const Block& input,
                   const Block& output, void* table);

}  // namespace slabflow
