#pragma once

#include "plugins/reduce/axes.hpp"
#include "plugins/reduce/groups/layout.hpp"

namespace slabflow {

/// Reduces the groups of many short slices. A block holds whole slices, and folds each group in index order. Its inputs
/// are the elements, the groups of one slice, and if their number depends on data, any array of that length.
class FoldedGroups {
 public:
  static Schema schema();
  FoldedGroups(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
  void run_cuda(const Call& call) const;
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  /// Lists the offsets of a slice's elements group by group, and gives where each group of the block ends in that list.
  /// `by` is in host memory.
  std::vector<Index> list_members(const Call& call, const Block& by, Index* members) const;
  /// The input, with its kept axes where the result has them.
  Operand slices_of(const Block& input) const;

  GroupLayout layout_;
  Index terms_;
};

}  // namespace slabflow
