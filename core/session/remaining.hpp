#pragma once

#include "core/checkpoint/record.hpp"
#include "core/plan/plan.hpp"

namespace slabflow {

/// What a resumed run has left to do. A fresh one has everything.
struct Remaining {
  /// Passes that would add nothing to what is recorded, and whose stores nothing reads.
  std::vector<bool> idle_passes;
  /// Stores that their pass need not fill, because nothing reads them or because a loop restores them from the
  /// checkpoint.
  std::vector<bool> idle_stores;
  /// Stores that something reads.
  std::vector<bool> read_stores;

  static Remaining everything(const Plan& plan);
  /// Finds what is left after `record`. It also drops the progress that is of no use from the record: that of a
  /// reduction or a loop whose rows or arrays are still needed, but were not saved.
  static Remaining after(Record& record, const Graph& graph, const Plan& plan);
};

/// Names a node by its step, so that the name outlasts changes to how graphs are numbered.
std::string key_of(const Graph& graph, NodeId id);
/// Gives the name under which a record holds the progress of a root. The root must not be a store.
std::string key_of(const Graph& graph, const Root& root);

}  // namespace slabflow
