// A pass with everything that its blocks touch. Lanes share it.
#pragma once

#include "core/comm/sink.hpp"
#include "core/data/keyed_state.hpp"
#include "core/data/progress.hpp"
#include "core/execute/task_kernel.hpp"
#include "core/fusion/kernel.hpp"

namespace slabflow {

struct BoundTask {
  std::optional<TaskKernel> kernel;
  const BoxReader* holder = nullptr;
  const HostArray* value = nullptr;
};

struct BoundFusion {
  const fusion::Kernel* kernel = nullptr;
  std::vector<Index> uniforms{};
};

struct BoundRoot {
  bool active = false;
  Store* store = nullptr;
  Sink* sink = nullptr;
  std::atomic<uint64_t> checksum = 0;
  HostArray gathered;  ///< zero but for this rank's part
  std::optional<Operator> reduction;
  Index* state = nullptr;  ///< if set, the one that the reduction adds to in place of a lane's
  std::vector<Index>* carry = nullptr;
  Table* table = nullptr;
  KeyedState* keyed = nullptr;
  Index entry = 0;  ///< of a record: the one that this round makes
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
  Occasions due = every_round;
  std::vector<BoundTask> tasks;
  std::vector<BoundRoot> roots;
  std::vector<BoundFusion> fusions{};
  const Index* scalars = nullptr;     ///< on the device, by node, in a pass that is being recorded
  Index* first_nan_filter = nullptr;  ///< that of the NanWatch, if a task needs it
  bool moves_data = true;             ///< false in a rehearsal, where tasks may also lack their kernels

  Index* state_of(size_t root, std::byte* arena) const {
    return roots[root].state != nullptr ? roots[root].state : reinterpret_cast<Index*>(arena + pass.roots[root].offset);
  }
};

}  // namespace slabflow
