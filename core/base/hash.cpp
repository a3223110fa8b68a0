#include "core/base/hash.hpp"

#include <xxhash.h>

namespace slabflow {

uint64_t hash_of(std::string_view bytes, uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

}  // namespace slabflow
