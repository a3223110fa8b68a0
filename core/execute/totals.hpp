// The reductions of a pass, on their way through one collective.
#pragma once

#include "core/execute/pass_context.hpp"

namespace slabflow {

/// The collective also tells whether any rank has failed, so a round needs no other.
class Totals {
 public:
  /// Whether a reduction can share the collective. One with rows, a merge of its own or a large state cannot.
  static bool takes(const Node& node);
  /// Whether the ranks need not agree on its failures, since it is slabflow's own and fails on all of them alike.
  static bool is_trusted(const Node& node) { return takes(node) && node.invocation()->is_built_in(); }

  explicit Totals(const PassContext& run) : run_(run) {}

  /// Takes the operator from a root, with the state of this rank. `whole` is the box of its pass.
  void add(NodeId reduce, BoundRoot& root, std::vector<Index> state, const Box& whole);
  bool empty() const { return entries_.empty(); }
  /// The reductions and their results.
  std::vector<NodeId> nodes() const;

  /// Collective. Other work may come between the two.
  void begin();
  /// Gives the results their values. Throws AgreedError.
  void finish();

 private:
  struct Entry {
    NodeId reduce;
    Operator reduction;
    std::vector<Index> state;
    std::vector<Index> earlier;
    RootProgress* progress;
    Box whole;
    size_t offset = 0;  ///< among the words
  };

  void conclude(Entry& entry) const;

  const PassContext& run_;
  std::vector<Entry> entries_;
  std::vector<Index> words_;
  Requests requests_;
};

/// Runs what fails on every rank if it fails on one, also on a rank that has failed already. Throws AgreedError.
void alike_on_all_ranks(const PassContext& run, const std::function<void()>& body);

/// Ends a round of a reduction with the state of all ranks, and keeps its results.
void keep_results(const PassContext& run, NodeId reduce, const Operator& reduction, const std::vector<Index>& total);

}  // namespace slabflow
