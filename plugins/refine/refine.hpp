#pragma once

#include <functional>

#include "plugins/refine/leaves.hpp"

namespace slabflow {

/// Builds a binary tree, quadtree or octree over each root cell.
class Refine {
 public:
  static Schema schema();
  Refine(const Request& request, Signature& signature);
  void run_cpu(const Call& call) const;
#ifdef SLABFLOW_WITH_CUDA
  void run_cuda(const Call& call) const;
#endif
  Index workspace_bytes(const Index* shape, bool on_gpu) const;
  static void merge(int round, int64_t* into, const int64_t* from);
  void finish(const Outcome& outcome) const;

 private:
  void declare_fields(const Request& request, Signature& signature);
  Leaves leaves_of(const Call& call) const;
  Index cpu_workspace_bytes(Triple extents) const;
  Index gpu_workspace_bytes(Triple extents) const;
  /// How many of a block's roots follow one another in the whole array too.
  Index roots_per_run(const Tile& tile) const;
  /// `first_leaf(root)` counts the leaves of the block's roots before that one.
  void emit_runs(const Call& call, const std::function<Index(Index)>& first_leaf) const;

  Array input_;
  Rule rule_;
  bool has_tags_;
  bool balances_;
  std::vector<DType> field_types_;
};

}  // namespace slabflow
