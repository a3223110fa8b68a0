#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

/// The operation `select`. It is like any plugin's, but lies in core because inputs and outputs are selected from too.
const slabflow_plugin* core_operations();

}  // namespace slabflow
