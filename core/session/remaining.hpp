#pragma once

#include "core/checkpoint/record.hpp"
#include "core/plan/plan.hpp"

namespace slabflow {

/// What a resumed run has left to do. A fresh one has everything.
struct Remaining {
  /// Passes that would add nothing to what is recorded, and whose stores nothing reads.
  std::vector<bool> idle_passes;
  /// Stores that need not be filled by their pass: nothing reads them, or a loop's record does it.
  std::vector<bool> idle_stores;
  /// Stores that something reads.
  std::vector<bool> read_stores;

  static Remaining everything(const Plan& plan);
  /// Drops from the record what is of no use, because what remains needs more than was saved of it.
  static Remaining after(Record& record, const Graph& graph, const Plan& plan);
};

/// Names a node by its step, so that the name outlasts changes to how graphs are numbered.
std::string key_of(const Graph& graph, NodeId id);
/// The name in a record of a root that is not a store.
std::string key_of(const Graph& graph, const Root& root);

}  // namespace slabflow
