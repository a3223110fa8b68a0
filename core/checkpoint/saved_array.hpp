// The arrays of a loop in a checkpoint: each rank writes its part to a file, and reads from those that it overlaps.
#pragma once

#include "core/checkpoint/record.hpp"
#include "core/data/exchange.hpp"

namespace slabflow {

/// An array that lies across the ranks.
struct SpreadArray {
  DType dtype = SLABFLOW_BOOL;
  Coords shape;
  std::function<std::optional<Box>(int rank)> part;
  Store* own = nullptr;  ///< null where this rank has no part
};

/// Collective. Each rank writes its part to the file `NAME-RANK` in `folder`.
LoopProgress::State save_array(RankContext& rank, ExchangeBuffers& buffers, const SpreadArray& array,
                               const std::filesystem::path& folder, const std::string& name);
/// Collective.
void restore_array(RankContext& rank, ExchangeBuffers& buffers, const SpreadArray& array,
                   const std::filesystem::path& folder, const LoopProgress::State& saved);

}  // namespace slabflow
