// The transpositions that make numbers compress better. Bytes that fill no whole element are copied as they are.
#pragma once

#include <span>

#include "core/base/view.hpp"

namespace slabflow {

/// All first bytes of the elements, then all second bytes, and so on.
void shuffle(std::span<const std::byte> from, Index element_bytes, std::byte* to);
void unshuffle(std::span<const std::byte> from, Index element_bytes, std::byte* to);
/// Takes some elements out of a dense array that is stored shuffled. `part` is where they would be if it were not.
void unshuffle_part(const View& whole, const View& part, const View& to);

/// Undoes the same for bits. The elements number a multiple of 8, and `spare` has room for them.
void unshuffle_bits(std::span<const std::byte> from, Index element_bytes, uint64_t* spare, std::byte* to);

}  // namespace slabflow
