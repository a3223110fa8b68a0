#pragma once

#include "core/base/view.hpp"
#include "core/comm/communicator.hpp"

namespace slabflow {

/// Makes every NaN in a dense box the same one, and gives the box's share of the checksum of an array of this shape:
/// the sum of mix_bits(bits + (flat index + 1) * golden_gamma) over its elements.
uint64_t settle_and_sum(const View& dense, const Coords& shape);

/// Collective.
uint64_t sum_over_ranks(const Communicator& comm, uint64_t share);

}  // namespace slabflow
