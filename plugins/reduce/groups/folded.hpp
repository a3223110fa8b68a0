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
  Index workspace_bytes(const Index* shape, bool on_gpu) const;

 private:
  /// Lists the offsets of a slice's elements group by group, and gives where each group of the block ends in that list.
  std::vector<Index> list_members(const Call& call, Index* members) const;

  GroupLayout layout_;
  Index terms_;
};

}  // namespace slabflow
