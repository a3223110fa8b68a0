// A pass with everything that its blocks touch. Lanes share it.
#pragma once

#include "core/comm/sink.hpp"
#include "core/data/progress.hpp"
#include "core/execute/task_kernel.hpp"

namespace slabflow {

struct BoundTask {
  std::optional<TaskKernel> kernel;
  const Holder* holder = nullptr;
  const HostArray* value = nullptr;
};

struct BoundRoot {
  bool active = false;
  Store* store = nullptr;
  Sink* sink = nullptr;
  std::atomic<uint64_t> checksum = 0;
  HostArray gathered;  ///< zero but for this rank's part
  std::optional<Operator> reduction;
  std::vector<Index>* carry = nullptr;
  Table* table = nullptr;
  /// Null inside a loop, and for a store.
  RootProgress* progress = nullptr;
  /// What an earlier run has done: the boxes that this rank's work meets, and the words over all boxes.
  BoxSet done;
  std::vector<Index> earlier;

  /// Calls `body` with the boxes of `box` that are not done.
  template <class Body>
  void for_each_left(const Box& box, Body&& body) const {
    if (!active || box.empty()) return;
    if (done.empty()) return body(box);
    for (const Box& left : without({box}, done)) body(left);
  }
};

struct BoundPass {
  const Graph& graph;
  const Pass& pass;
  bool testing = true;
  std::vector<BoundTask> tasks;
  std::vector<BoundRoot> roots;
};

}  // namespace slabflow
