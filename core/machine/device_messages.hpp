#pragma once

#include "core/comm/communicator.hpp"
#include "core/device/device.hpp"

namespace slabflow {

/// Collective. Whether MPI carries short and long messages from one rank's device memory to another's, within nodes and
/// between them. It tries, in a way that does no harm where MPI cannot. Throws AgreedError.
bool can_send_device_memory(const Communicator& comm, Device& device);

}  // namespace slabflow
