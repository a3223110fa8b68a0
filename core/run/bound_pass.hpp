// A pass with everything that its blocks touch. Lanes share it.
#pragma once

#include "core/run/sink.hpp"
#include "core/run/task_kernel.hpp"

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
};

struct BoundPass {
  const Graph& graph;
  const Pass& pass;
  bool testing = true;
  std::vector<BoundTask> tasks;
  std::vector<BoundRoot> roots;
};

}  // namespace slabflow
