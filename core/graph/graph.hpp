// A checked job: every array's type and shape, and every option.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/boundary.hpp"
#include "core/base/output.hpp"
#include "core/base/source.hpp"
#include "core/formula/program.hpp"
#include "core/graph/invocation.hpp"
#include "core/graph/registry.hpp"
#include "core/graph/selection.hpp"
#include "core/job/job.hpp"

namespace slabflow {

/// The index space of an array. An axis whose length depends on data is open.
struct Domain {
  Coords shape;  ///< an open length stands at its bound until it is known
  Coords bound;
  Coords length_source;  ///< for each axis the node that decides its length, or no_node
  Coords resized_by;     ///< for each open axis the node that last shortened it, or no_node

  static Domain fixed(const Coords& shape) {
    return {shape, shape, Coords::filled(shape.size(), no_node), Coords::filled(shape.size(), no_node)};
  }
  int axes() const { return shape.size(); }
  bool is_open(int axis) const { return length_source[axis] != no_node; }
  bool is_open() const { return std::ranges::count(length_source, no_node) < axes(); }
  void push_back(const Domain& other, int axis);
  /// Lets the length of `axis` depend on data as that of `other` does, changed by the node `cut_by` if that is one.
  void follow(int axis, const Domain& other, int other_axis, NodeId cut_by = no_node);
  /// Whether the two are the same however the open lengths turn out.
  bool same_as(const Domain& other) const {
    return bound == other.bound && length_source == other.length_source && resized_by == other.resized_by;
  }
};

/// `181x2x640`, with `<=` before a length that is not known yet.
std::string describe(const Domain& domain);

struct Edge {
  NodeId node = no_node;
  Access access;
};

enum class NodeKind {
  // Arrays that are made block by block, where they are needed.
  input,
  formula,
  kernel,
  slice,
  take,
  // Values that every rank holds whole.
  scalar,  ///< a formula over scalars
  gather,  ///< a copy of a small array
  result,  ///< of a reduce or a loop
  // Arrays that exist only as kept parts.
  column,
  // An array or a scalar that a loop carries, inside the loop or after it.
  state,
  // Events with no value of their own.
  reduce,  ///< one round of a reduction
  loop,
};

inline constexpr int no_loop = -1;

struct Node {
  NodeKind kind = NodeKind::formula;
  std::string label;  ///< the step that it belongs to
  Location where;
  DType dtype = SLABFLOW_BOOL;
  DType real = SLABFLOW_FLOAT32;
  Domain domain;              ///< for a reduce, that of its inputs
  std::vector<Edge> arrays;   ///< read block by block
  std::vector<NodeId> after;  ///< must be complete first
  int loop = no_loop;         ///< the innermost loop whose state it depends on

  std::shared_ptr<Source> source;                ///< input
  Selection selection;                           ///< input
  formula::Program program;                      ///< formula, scalar; its payloads are nodes
  std::shared_ptr<const Invocation> invocation;  ///< kernel, reduce
  Modes modes{};                                 ///< a window's
  Index tile_edge = 1;                           ///< it works on whole tiles of this edge
  /// The round of a reduce; which result a result, a column or a tiled kernel is; the axis of a take; a loop's index.
  int number = 0;
  std::vector<NodeId> results;  ///< of the last round of a reduce, in the operation's order

  bool is_streamed() const { return kind <= NodeKind::take; }
  bool is_replicated() const {
    return (kind >= NodeKind::scalar && kind <= NodeKind::result) || (kind == NodeKind::state && domain.axes() == 0);
  }
  bool is_window() const { return invocation && invocation->prepared.signature.pattern == SLABFLOW_WINDOW; }
  bool lacks_cuda() const { return invocation && invocation->operation->run_cuda == nullptr; }
  std::vector<NodeId> dependencies() const;
};

struct Loop {
  struct State {
    NodeId first;
    NodeId current;
    NodeId next;
    NodeId last;
  };
  NodeId node = no_node;
  std::vector<State> states;
  Index times = 0;
  Index every = 1;
  NodeId until = no_node;
  NodeId iterations = no_node;
  NodeId converged = no_node;
};

struct NamedNode {
  std::string name;
  NodeId node = no_node;
};

struct Output {
  OutputSpec spec;
  std::vector<NodeId> nodes;  ///< of spec.arrays
};

struct Graph {
  std::vector<Node> nodes;  ///< each after all that it depends on
  std::vector<Loop> loops;
  std::vector<Output> outputs;
  std::vector<NamedNode> names;      ///< every input, step and result, in the job's order
  std::vector<NamedNode> scalars;    ///< those that a run prints
  std::vector<NamedNode> delivered;  ///< to a calling program; all are streamed
  std::vector<Remark> remarks;
  /// The inputs and steps to which release 0.1.0 gave other values.
  std::vector<std::string> corrected;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  std::vector<OutputSpec> output_specs() const;
  bool delivers(NodeId id) const { return std::ranges::count(delivered, id, &NamedNode::node) > 0; }
};

/// What a run has found out about open axes, by the node that decides them.
struct FoundLengths {
  std::map<NodeId, Index> table_rows;
  std::map<NodeId, std::shared_ptr<const std::vector<Index>>> true_positions;
};

struct GraphContext {
  const Registry& registry;
  const SourceOpener& sources;
  const OutputChecker& formats;
  const Team& team;  ///< opens the inputs
};

/// Finds every mistake that can be found without reading array data, and throws it as a UserError. Building again with
/// more found gives the same nodes, with other lengths.
Graph build_graph(const Job& job, const GraphContext& context, const FoundLengths& found = {});

/// Steps that core itself provides, since they shape the graph and have no kernel.
inline constexpr std::array structural_operations{"iterate", "select", "take"};

}  // namespace slabflow
