#pragma once

#include "core/execute/pass_context.hpp"

namespace slabflow {

/// Has a GPU begin to compile the kernels of the passes from this stage on, side by side and while the first blocks
/// are read. It takes one block of each pass through a lane that has no memory and runs nothing, and so learns their
/// text. Kernels that it misses, such as those whose options depend on data, are compiled when they are first launched.
void compile_ahead(const PassContext& run, int first_stage);

}  // namespace slabflow
