// The operations behind map_blocks, whose kernels are Python functions.
#pragma once

#include "python/engine/arrays.hpp"

namespace slabflow::python {

/// `python.map_blocks` runs on either back end, and `python.map_host_blocks` only on the CPU.
const slabflow_plugin& block_operations();

/// While it lasts, the option `function` of those operations is a position in this list. Only one may exist at a time.
///
/// An entry is called as function(blocks, output, reach, stream), where the blocks have their halos. It gives None, or
/// the text of its failure, and keeps none of the arrays.
class BlockFunctions {
 public:
  BlockFunctions(const nb::list& functions, int gpu);
  BlockFunctions(const BlockFunctions&) = delete;
  BlockFunctions& operator=(const BlockFunctions&) = delete;
  ~BlockFunctions();

  void call(size_t number, const Call& call, const Coords& reach, bool on_gpu) const;

 private:
  const nb::list& functions_;
  int gpu_;
};

}  // namespace slabflow::python
