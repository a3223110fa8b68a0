#pragma once

#include "core/execute/pass_context.hpp"

namespace slabflow {

/// Collective, after the sink has begun the root's array. Reads the boxes that an earlier run wrote of it, and throws
/// unless they still have that run's checksum.
void check_written(const PassContext& run, const Journal& journal, const Root& root, const BoxSet& boxes,
                   uint64_t checksum);

}  // namespace slabflow
