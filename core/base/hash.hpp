#pragma once

#include <cstdint>
#include <string_view>

namespace slabflow {

/// Checkpoints hold such hashes, so the function must never change.
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

}  // namespace slabflow
