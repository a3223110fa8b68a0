#pragma once

#include "core/execute/operator.hpp"
#include "core/formula/kernel.hpp"
#include "core/plan/plan.hpp"

namespace slabflow {

/// A broadcast input as an array over the result's box.
View seen_from(const Box& box, const View& input, const Access& access);

/// Computes the boxes of one task: a formula, or an operation's kernel with its boundary modes.
/// It may run on many threads at once. The graph and the task must outlive it.
class TaskKernel {
 public:
  TaskKernel(const Graph& graph, const Pass& pass, const Task& task, const Values& values);

  /// Each input's box is what it holds; a window's input has room for ghost cells around that.
  void run(const ThreadResources& at, std::span<const View> inputs, const View& output, Index layer) const;
  /// For a task that is no formula.
  Operator& operation() { return *operator_; }

 private:
  void run_inside(const ThreadResources& at, std::span<const View> inputs, const View& output, Index layer) const;
  std::vector<View> broadcast(std::span<const View> inputs, const Box& box) const;
  std::vector<View> as_declared(std::span<const View> inputs, const Box& box, Index layer) const;
  void run_window(const ThreadResources& at, std::span<const View> inputs, const View& output) const;

  const Node& node_;
  const Pass& pass_;
  const Task& task_;
  bool ignores_place_ = false;  ///< so that one call can go on beyond the edges
  std::vector<Coords> input_shapes_;
  std::vector<DType> input_types_;
  /// The formula, or for a window in the mode `keep` the conversion of its border.
  std::optional<formula::Kernel> formula_;
  std::optional<Operator> operator_;
};

}  // namespace slabflow
