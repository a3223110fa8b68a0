#pragma once

#include "core/base/view.hpp"

namespace slabflow {

/// Makes every NaN in a dense box the same one, and gives the box's share of the checksum of an array of this shape:
/// the sum of mix_bits(bits + (flat index + 1) * golden_gamma) over its elements.
uint64_t unify_nans_and_sum(const View& dense, const Coords& shape);

}  // namespace slabflow
