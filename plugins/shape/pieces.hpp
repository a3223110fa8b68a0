#pragma once

#include "slabflow/plugin.hpp"
#include "slabflow/private/checks.hpp"

namespace slabflow {

/// Indices of one axis of a result that step evenly through the input: index i holds the element i * step + first.
struct Stretch {
  Index begin;
  Index end;
  Index step;
  Index first;
};

/// A result that is put together from boxes, each of whose elements is one element of an input.
class Pieces {
 public:
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const { run_cpu(call); }

 protected:
  static constexpr Index most_pieces = 4096;

  void add(Signature& signature, const InputAccess& piece);
  /// Adds a piece of the first input for each way to choose one stretch of every axis.
  void add_grid(Signature& signature, const Array& input, const std::vector<std::vector<Stretch>>& by_axis);

 private:
  std::vector<InputAccess> pieces_;
};

/// The part of a block between these indices of the whole array, which may leave it no elements.
Block part_of(Block block, int axis, Index begin, Index end);

}  // namespace slabflow
