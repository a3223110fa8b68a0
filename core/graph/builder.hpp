// The typed interface through which a graph is made: by the reader of job files, and by operations that expand.
#pragma once

#include "core/formula/compile.hpp"
#include "core/graph/graph.hpp"

namespace slabflow {

/// What a step gives: one result with an empty name, or several with names.
using Results = std::vector<NamedNode>;
/// The options that a step is given, by name. The others take their defaults.
using Settings = std::map<std::string, OptionValue>;

/// Each call adds nodes, and finds every mistake in them that needs no array data. Mistakes are thrown as UserError,
/// without a place unless an argument has one. Nothing is read or run.
class GraphBuilder {
 public:
  /// The step that new nodes belong to.
  struct Step {
    std::string label;
    Location where;
  };
  /// Gives the node for a name or a call in a formula.
  using Resolver = std::function<NodeId(const formula::Expression&)>;

  GraphBuilder(const Registry& registry, const OutputChecker& formats) : registry_(registry), formats_(formats) {}

  /// The reference is valid only until the next node is added.
  const Node& operator[](NodeId id) const { return graph_[id]; }
  /// Makes `step` the one that new nodes belong to, and gives the one that was current before.
  Step enter(Step step) { return std::exchange(step_, std::move(step)); }

  // builder.cpp
  /// Adds the nodes that read a selection of a file's array and decode it into physical values.
  NodeId file_input(std::shared_ptr<Source> source, Selection selection, const std::optional<HostArray>& missing);
  NodeId bound_input(const BoundArray& array);
  NodeId constant(HostArray value);
  /// Gives the node's value, or null if that is not known before the run.
  const HostArray* constant_value(NodeId id) const;
  /// If `shape` is given, the result has that shape whatever arrays the formula reads.
  NodeId formula(const formula::Expression& expression, const Resolver& resolve, std::optional<DType> dtype = {},
                 const Domain* shape = nullptr);
  /// A formula whose arrays are called a, b, c and so on.
  NodeId formula(const std::string& text, const std::vector<NodeId>& arrays, std::optional<DType> dtype = {},
                 const Domain* shape = nullptr);
  NodeId converted(NodeId id, DType dtype);
  /// Gives the axis of `array` that the constant node `axis` names. Messages call it the second argument of `function`.
  int axis_of(NodeId array, NodeId axis, const std::string& function) const;
  NodeId length_of(NodeId array, int axis);
  /// Gives the coordinates of an axis as an array. With `broadcasts`, axes of length 1 follow, so that it lines up with
  /// that axis of `array`.
  NodeId coordinates_of(NodeId array, int axis, bool broadcasts);
  /// Replaces the annotation of a node, which nothing may use yet.
  void annotate(NodeId id, Annotation annotation) { graph_.nodes[id].annotation = std::move(annotation); }
  /// Gives a node with the same values that every rank holds whole, adding a gather if need be.
  NodeId replicated(NodeId id);
  /// Makes the elements of an array the values of an option, to be filled in during the run. The array's shape must be
  /// known before the run.
  void hold_in(OptionValue& value, NodeId id);
  void remark(Remark::Kind kind, const Location& where, const std::string& text);
  void name(const NamedNode& named) { graph_.names.push_back(named); }
  /// Has a run compute a scalar, and tell its value.
  void report(const NamedNode& scalar) { graph_.scalars.push_back(scalar); }
  void add_output(Output::Request request);
  /// Has a run hand an array to the calling program.
  void deliver(const NamedNode& array);
  /// Delivers an array, or reports a scalar, unless that is so already.
  void keep(const NamedNode& value);
  Graph finish() { return std::move(graph_); }

  // operations.cpp
  /// `dtype` converts a single result, and float64 also makes the operation compute in that type.
  Results operation(const std::string& name, std::vector<NodeId> inputs, const Settings& settings,
                    std::optional<DType> dtype = {});
  NodeId select(NodeId input, const std::string& selection);
  /// The positions along an axis of `array` at which a mask is true. Their number depends on data.
  NodeId true_positions(NodeId mask, NodeId array, int axis);

  // calendar.cpp
  /// The dates of an array that counts time, or else of its one axis that does.
  Results calendar(NodeId input);

  // loops.cpp
  /// Begins a loop whose states have these first values. It gives the loop's index, and appends the states as a round
  /// finds them to `current`. Nodes that depend on those make the loop's body.
  int begin_loop(const Results& firsts, Index times, Index every, Results& current);
  /// Sets the next value of the state at this position.
  void set_next(int loop, size_t state, const NamedNode& next);
  void set_until(int loop, NodeId test);
  struct Recording {
    NamedNode value;
    Index every = 1;
  };
  /// Gives the last states, under the names of `firsts`, and then `iterations`, `converged` and the records.
  Results end_loop(int loop, const Results& firsts, const std::vector<Recording>& records);

 private:
  NodeId add(Node node);
  NodeId add_program(const formula::Compiled& compiled, const Domain* shape = nullptr);
  NodeId gathered(NodeId id, Node::Gather::Use use);
  NodeId derived(const Output& output, const Derivation& derivation);
  NodeId saved_node(const Output& output, const std::string& name) const;
  /// Turns an array with no axes into a scalar that every rank holds. Any other node stays as it is.
  NodeId scalar_if_axisless(NodeId id);

  Results invoke(const std::string& name, std::vector<NodeId> inputs, const Settings& settings,
                 std::optional<DType> dtype, bool in_float64);
  /// Applies a linear operation to each part of its first input.
  Results invoke_by_parts(const std::string& name, std::vector<NodeId> inputs, const Settings& settings,
                          bool in_float64);
  Results converted_results(const std::string& name, Results results, std::optional<DType> dtype);
  void adapt_inputs(Invocation& invocation);
  void join_types(std::vector<NodeId>& inputs);
  void map_indices(Invocation& invocation);
  Results add_kernels(const std::shared_ptr<const Invocation>& invocation);
  Results add_reduction(const std::shared_ptr<const Invocation>& invocation);

  // expansion.cpp
  Results expand(const Invocation& invocation);
  NodeId add_expanded_step(const Invocation& invocation, const ExpandedStep& step, const std::vector<NodeId>& arrays);
  NodeId add_expanded_operation(const Invocation& invocation, const ExpandedStep& step,
                                const std::vector<NodeId>& inputs, const std::vector<NodeId>& arrays);
  NodeId begin_expanded_loop(NodeId first, Index times);
  NodeId end_expanded_loop(const Invocation& invocation, NodeId state, NodeId next);
  /// Gives the value of an option of an expanded step: its own, or one taken from the operation that expands.
  OptionValue value_of(const Invocation& invocation, const ExpandedStep::Option& setting,
                       const std::vector<NodeId>& arrays);
  NodeId array_of_values(const Invocation& invocation, const OptionValue& value);
  OptionValue default_of(const slabflow_option& option, int axes);

  const Registry& registry_;
  const OutputChecker& formats_;
  Graph graph_;
  Step step_;
  /// The gather of each mask or list of indices. Steps that take by the same one share it, and so have one length.
  std::map<NodeId, NodeId> gathers_;
  int expansion_depth_ = 0;
};

}  // namespace slabflow
