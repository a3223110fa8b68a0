// A checked job: every array's type and shape, and every option.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/bound_array.hpp"
#include "core/base/boundary.hpp"
#include "core/base/one_of.hpp"
#include "core/base/output.hpp"
#include "core/base/source.hpp"
#include "core/formula/program.hpp"
#include "core/graph/invocation.hpp"
#include "core/graph/registry.hpp"
#include "core/graph/selection.hpp"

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
  /// Makes the length of `axis` depend on the same data as that of `other_axis` in `other`. `cut_by` is the node that
  /// shortens it on the way, if any does.
  void follow(int axis, const Domain& other, int other_axis, NodeId cut_by = no_node);
  /// Whether the two are the same however the open lengths turn out.
  bool same_as(const Domain& other) const {
    return bound == other.bound && length_source == other.length_source && resized_by == other.resized_by;
  }
};

/// Gives a text such as `181x2x640`, with `<=` before a length that is not known yet.
std::string describe(const Domain& domain);

/// An array that a node reads, and which of its elements the node needs.
struct Edge {
  NodeId node = no_node;
  Access access;
};

inline constexpr int no_loop = -1;

/// An array, a scalar, or an event such as a reduction or the end of a loop.
struct Node {
  // Arrays that are made block by block, where they are needed.
  struct FileInput {
    std::shared_ptr<Source> source;
    Selection selection;
  };
  /// An array that a calling program holds, under the node's label.
  struct BoundInput {
    BoundArray::Holding holding;
  };
  struct Formula {
    /// The ids of its arrays and scalars are NodeIds.
    formula::Program program;
    /// The result has at least this shape, which is broadcast with those of the arrays.
    Domain least_domain;
  };
  struct Kernel {
    std::shared_ptr<const Invocation> invocation;
    int result = 0;
  };

  // Values that every rank holds whole.
  struct Constant {
    HostArray value;
  };
  /// A formula over scalars.
  struct Scalar {
    formula::Program program;
  };
  /// The length of an open axis.
  struct Length {
    NodeId array;
    int axis;
  };
  /// A copy of a small array on every rank. Later plans depend on the values of a mask or a list of indices, so
  /// gathering one of those ends a segment.
  struct Gather {
    enum class Use { values, mask, indices };
    Use use = Use::values;
  };
  /// The positions that a gathered mask or list names, along this axis of this array.
  struct Picked {
    NodeId array;
    int axis;
  };
  /// The node is one result of a reduction or a loop.
  struct Result {
    int number = 0;
  };

  /// A result of a reduction that exists only as the rows which each rank has made.
  struct Column {
    int number = 0;
  };
  /// An array or a scalar that a loop carries, inside the loop or after it.
  struct State {
    NodeId first;
  };

  /// The values that a loop has recorded, along a new first axis.
  struct Recorded {
    NodeId value;
    Index every;
  };

  // Events with no value of their own.
  struct Reduce {
    std::shared_ptr<const Invocation> invocation;
    int round = 0;
    /// The nodes of the results, in the operation's order. Only the last round has them.
    std::vector<NodeId> results{};
  };
  struct LoopEnd {
    int loop = 0;
  };

  OneOf<FileInput, BoundInput, Formula, Kernel, Constant, Scalar, Length, Gather, Picked, Result, Column, State,
        Recorded, Reduce, LoopEnd>
      kind;
  DType dtype = SLABFLOW_BOOL;
  DType real = real_type_of(dtype);
  Domain domain{};              ///< for a reduce, that of its inputs
  std::vector<Edge> arrays{};   ///< read block by block
  std::vector<NodeId> after{};  ///< must be complete first
  std::string label{};          ///< the step that it belongs to
  Location where{};
  int loop = no_loop;  ///< the innermost loop whose state it depends on
  Annotation annotation{};

  /// The label without the point of a sweep that it may begin with.
  std::string name() const { return label.substr(label.rfind('/') + 1); }
  bool is_streamed() const { return kind.is<FileInput, BoundInput, Formula, Kernel>(); }
  /// Each rank works it out for itself, with no pass.
  bool is_evaluated() const { return kind.is<Constant, Scalar, Length, Picked>(); }
  bool is_replicated() const {
    return is_evaluated() || kind.is<Gather, Result>() || (kind.is<State>() && domain.axes() == 0);
  }
  /// source() and invocation() give null for a node that has none.
  const Source* source() const { return kind.is<FileInput>() ? kind.as<FileInput>().source.get() : nullptr; }
  const Invocation* invocation() const;
  bool has_pattern(int pattern) const {
    return invocation() != nullptr && invocation()->prepared.signature.pattern == pattern;
  }
  /// For a kernel that reads keyed state, the reduction which has that. Otherwise no_node.
  NodeId keyed_source() const { return kind.is<Kernel>() && has_pattern(SLABFLOW_KEYED) ? after[0] : no_node; }
  /// Whether it emits or reads rows, beside what it does with blocks.
  bool has_rows() const { return has_pattern(SLABFLOW_TILES) || has_pattern(SLABFLOW_KEYED); }
  bool lacks_cuda() const { return invocation() != nullptr && invocation()->lacks_cuda(); }
  /// Whether a job on a GPU may have to run its CPU kernel.
  bool may_fall_back() const { return lacks_cuda() || has_pattern(SLABFLOW_KEYED); }
  /// The boxes that the node is computed for begin at multiples of this number along `axis`.
  Index granule(int axis) const;
  /// Gives the axis of an input that the node can take in layers, or null.
  const AxisAccess* layered_axis() const;
  std::vector<NodeId> dependencies() const;
};

/// The reasons for which a round of a loop does some work: a bit for every round, one for testing `until`, and one for
/// each record.
using Occasions = uint64_t;
inline constexpr Occasions every_round = 1;
inline constexpr Occasions when_tested = 2;
inline constexpr Occasions any_occasion = ~Occasions{0};
inline constexpr size_t most_records = 62;
constexpr Occasions when_recorded(size_t record) { return Occasions{4} << record; }

struct Loop {
  struct State {
    NodeId first;
    NodeId current;
    NodeId next;
    NodeId last;
  };
  NodeId node = no_node;
  std::vector<State> states{};
  Index times = 0;
  Index every = 1;
  NodeId until = no_node;
  NodeId iterations = no_node;
  NodeId converged = no_node;
  std::vector<NodeId> records{};
  /// Set for a loop of an expansion that runs until its state settles. `times` is then huge, so costs are counted for a
  /// few rounds instead.
  bool is_unlimited = false;

  Index expected_rounds() const { return is_unlimited ? 4 : times; }
};

struct NamedNode {
  std::string name;
  NodeId node = no_node;
};

struct Output {
  OutputSpec spec;
  std::vector<NodeId> nodes;  ///< of spec.arrays

  /// What the job asks for, from which the format lays the file out again when lengths are found.
  struct Request {
    OutputSpec spec;
    std::vector<NodeId> arrays;
    /// For each of `spec.steps`, a node that has the shape of that step's input.
    std::vector<NodeId> steps;
    /// What the job says of the axes of each array, and then of each step's input.
    std::vector<StatedAxes> stated;
  } request;
  /// Where the format takes only a part of an array: the node that selects it, by the array's position in
  /// `spec.arrays`.
  std::map<int, NodeId> selections{};
};

struct Graph {
  std::vector<Node> nodes;  ///< each after all that it depends on
  std::vector<Loop> loops;
  std::vector<Output> outputs;
  std::vector<NamedNode> names;    ///< every input, step and result, in the job's order
  std::vector<NamedNode> scalars;  ///< those that a run prints
  /// The arrays that are handed to a calling program. All are streamed.
  std::vector<NamedNode> delivered;
  std::vector<Remark> remarks;
  /// The inputs and steps to which release 0.1.0 gave other values.
  std::vector<std::string> changed_since_0_1_0;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  /// Gives the occasions that arise in a round of a loop. Rounds count from 1.
  Occasions occasions_in(const Loop& loop, Index round) const;
  /// How many rounds after this one have no occasion of their own, up to the loop's last.
  Index plain_rounds_after(const Loop& loop, Index round) const;
  std::vector<OutputSpec> output_specs() const;
  bool delivers(NodeId id) const { return std::ranges::count(delivered, id, &NamedNode::node) > 0; }
};

/// The lengths and positions that a run has found in its data, each under the reduction, loop or gather that found it.
struct FoundLengths {
  std::map<NodeId, Index> table_rows;
  std::map<NodeId, Index> rounds;
  std::map<NodeId, std::shared_ptr<const Positions>> positions;
};

/// Gives the same graph with the found lengths in the shapes that its live nodes need. Throws UserError if those do not
/// fit together.
Graph with_lengths(Graph graph, const std::vector<bool>& live, const FoundLengths& found, const OutputChecker& formats);

}  // namespace slabflow
