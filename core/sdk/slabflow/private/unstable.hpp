// The unstable parts of a signature and a call.
#pragma once

#include "slabflow/plugin.hpp"
#include "slabflow/private/unstable.h"

namespace slabflow {

inline slabflow_unstable_signature& unstable(const Signature& signature) {
  return *static_cast<slabflow_unstable_signature*>(signature->unstable);
}

inline const slabflow_unstable_call& unstable(const Call& call) {
  return *static_cast<const slabflow_unstable_call*>(call->unstable);
}

}  // namespace slabflow
