// The arrays that a caller binds to a job: each rank's description, checked, and then those of all ranks together.
#pragma once

#include <map>

#include "core/comm/communicator.hpp"
#include "core/data/caller_array.hpp"
#include "slabflow/plugin.hpp"
#include "slabflow/slabflow.h"

namespace slabflow::library {

/// One array as the caller described it, unchecked. A null pointer is kept as a block of size 0.
struct Binding {
  Block block{};
  slabflow_memory memory = SLABFLOW_HOST_MEMORY;
};
using Bindings = std::map<std::string, Binding>;

/// Collective. Inputs must be covered exactly once. Throws AgreedError.
CallerArrays gather_bindings(const Communicator& comm, const Bindings& bindings, bool are_inputs);

}  // namespace slabflow::library
