// Turns a job into a graph. Private to this folder; each kind of step has its own source file.
#pragma once

#include <optional>

#include "core/formula/compile.hpp"
#include "core/graph/graph.hpp"

namespace slabflow {

class GraphBuilder {
 public:
  GraphBuilder(const Job& job, const GraphContext& context, const FoundLengths& found)
      : job_(job), context_(context), found_(found) {}
  Graph build();

 private:
  /// What a step gives: one result with an empty name, or several with names.
  using Results = std::vector<NamedNode>;

  struct Binding {
    enum class Kind { param, input, step, state };
    Kind kind = Kind::step;
    const Tree* entry = nullptr;
    std::optional<Results> results{};
  };
  struct Scope {
    Scope* outer = nullptr;
    std::string prefix;
    std::map<std::string, Binding> bindings{};
    /// Nodes that formulas share, by a text that identifies them.
    std::map<std::string, NodeId> shared{};
  };

  // names.cpp
  void declare(Scope& scope, const Tree& entries, Binding::Kind kind);
  const Results& results_of(const std::string& name, const Location& where);
  Results build_binding(const Binding& binding);
  /// For `name` or `name.result`.
  NodeId node_named(const std::string& name, const Location& where);
  NodeId node_named(const Tree& name);
  /// For what `input` holds: a name or a formula.
  NodeId build_operand(const Tree& text);
  bool is_param(const std::string& name) const;
  Results build_step(const Tree& step);
  /// A node of the step that is being built.
  Node new_node(NodeKind kind, DType dtype, const Domain& domain) const;
  NodeId add(Node node);
  NodeId next_id() const { return static_cast<NodeId>(graph_.nodes.size()); }
  NodeId gathered(NodeId id);
  void remark(Remark::Kind kind, const Location& where, const std::string& text);
  /// An array with no axes becomes a scalar.
  NodeId settled(NodeId id);

  // formulas.cpp
  NodeId build_formula(const Tree& text, std::optional<DType> dtype = {}, const Domain* shape = nullptr);
  NodeId build_expression(const formula::Expression& expression, std::optional<DType> dtype, const Domain* shape);
  formula::Symbol symbol_of(NodeId id) const;
  NodeId build_call(const formula::Expression& call);
  NodeId build_size(NodeId array, NodeId axis);
  NodeId add_program(const formula::Compiled& compiled, const Domain* shape = nullptr);
  NodeId constant(const HostArray& value);
  std::optional<HostArray> constant_value(NodeId id) const;
  NodeId converted(NodeId id, DType dtype);
  /// The result of a formula in `x`.
  NodeId applied(const std::string& formula, NodeId x, DType dtype);
  /// The shape that these arrays broadcast to, or must all have.
  Domain common_domain(const std::vector<NodeId>& arrays, bool may_broadcast, Domain domain = {}) const;
  Edge broadcast_edge(NodeId id, const Domain& to) const;

  // inputs.cpp
  NodeId build_input(const Tree& entry);
  NodeId build_generated(const Tree& entry);
  NodeId build_read(const Tree& entry);
  InputAddress read_address(const Tree& entry);
  NodeId decoded(NodeId id, const Tree* missing);

  // options.cpp
  OptionValue read_option(const slabflow_option& option, const Tree* tree, int axes);
  void read_item(const slabflow_option& option, const Tree& item, int axes, OptionValue& value);
  void read_array(const slabflow_option& option, const Tree& tree, OptionValue& value);
  void read_nested(const slabflow_option& option, const Tree& tree, int depth, OptionValue& value);
  void read_number(const slabflow_option& option, const Tree& tree, OptionValue& value);
  Index read_integer(const Tree& tree, const char* name, Index minimum, Index maximum = Index{1} << 53);
  int read_axis(const Tree& tree, int axes);
  Coords read_shape(const Tree& tree, const char* name, Index minimum);
  static std::optional<DType> read_dtype(const Tree& step);

  // operations.cpp
  Results build_operation(const std::string& name, std::vector<NodeId> inputs, const Tree& step);
  void prepare(Invocation& invocation, std::vector<NodeId>& inputs, bool in_float64);
  void join_types(std::vector<NodeId>& inputs);
  NodeId build_kernel(const std::shared_ptr<const Invocation>& invocation, const std::vector<NodeId>& inputs,
                      int number);
  void add_declared_edge(const slabflow_access& declared, NodeId input, Node& node) const;
  Results build_reduction(const std::shared_ptr<const Invocation>& invocation, const std::vector<NodeId>& inputs);
  NodeId build_reduction_result(NodeId reduce, int number);

  // structure.cpp
  NodeId build_select(const Tree& step);
  Selection read_selection(const Tree& text, const Coords& shape);
  NodeId sliced(NodeId input, const Tree& text);
  /// `widest` is the same selection where the lengths that depend on data are at their bounds.
  NodeId sliced(NodeId input, const Selection& selection, const Selection& widest);
  NodeId build_take(const Tree& step);
  Results build_iterate(const Tree& step);
  void build_loop_body(const Tree& step, int index);
  NodeId build_next(const Tree& entry, NodeId state);

  // outputs.cpp
  void build_output(const Tree& entry);
  void build_delivery(const std::string& name);
  void read_output_options(const Tree& entry, OutputSpec& spec);
  void save(const Tree& name, OutputSpec& spec);

  const Job& job_;
  const GraphContext& context_;
  const FoundLengths& found_;
  Graph graph_;
  Scope top_;
  Scope* scope_ = &top_;
  /// The bindings that are being built, outermost first.
  std::vector<const Tree*> building_;
};

}  // namespace slabflow
