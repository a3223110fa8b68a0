// Private to this folder. The methods of JobLoader are spread over the source files that their headings name.
#pragma once

#include "core/graph/builder.hpp"
#include "core/load/load.hpp"

namespace slabflow {

/// What the jobs of a sweep have in common.
class SharedSteps {
 public:
  explicit SharedSteps(const std::vector<Job>& variants);

  /// Whether a param, an input or a step is not the same in all variants.
  bool varies(const std::string& name) const { return varying_.contains(name); }
  /// Gives the slot for a name's results, which is shared by all variants in which that name means the same. It is
  /// empty until one of them has built the results.
  std::optional<Results>& results_of(const Job& variant, const std::string& name);

 private:
  std::set<std::string> varying_;
  /// For each variant and name, a hash of all that differs from the first variant in it and in what it uses.
  std::map<const Job*, std::map<std::string, uint64_t>> differences_;
  std::map<std::pair<std::string, uint64_t>, std::optional<Results>> results_;
};

class JobLoader {
 public:
  /// `shared` is null unless the job is a variant of a sweep.
  JobLoader(const Job& job, const GraphContext& context, GraphBuilder& graph, SharedSteps* shared = nullptr)
      : job_(job), context_(context), graph_(graph), shared_(shared) {}

  /// Adds the job to the graph, and gives what it has asked of each output.
  std::vector<Output::Request> load();
  /// The scalars that are results of its steps.
  const Results& scalars() const { return scalars_; }

 private:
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
  /// Has the run hand back a step or a result. A step with several results stands for all of them.
  void keep(const std::string& name);
  /// Gives the scope that declares a name, or null if none that is visible does.
  Scope* scope_of(const std::string& name) const;
  bool is_declared(const std::string& name) const { return scope_of(name) != nullptr; }
  Results build_binding(const Binding& binding);
  /// Gives the node that `step` or `step.result` stands for, and builds the step if it is not built yet.
  NodeId node_named(const std::string& name, const Location& where);
  NodeId node_named(const Tree& name);
  /// The list that a param of this name holds, or else the tree itself.
  const Tree& or_list_param(const Tree& tree) const;

  // steps.cpp
  Results build_step(const Tree& step);
  Results build_operation(const std::string& name, const std::vector<NodeId>& inputs, const Tree& step);
  /// Builds one input of a step, which is a name or a formula.
  NodeId build_operand(const Tree& text);
  NodeId build_formula(const Tree& text, std::optional<DType> dtype = {}, const Domain* shape = nullptr,
                       const Annotation* own = nullptr);
  NodeId build_expression(const formula::Expression& expression, const Location& where, std::optional<DType> dtype = {},
                          const Domain* shape = nullptr);
  NodeId build_call(const formula::Expression& call, const Location& where);
  Results build_iterate(const Tree& step);
  GraphBuilder::Recording build_record(const Tree& entry, const std::vector<std::string>& states);

  // axes.cpp
  /// Reads an axis, given by its number or its name. Pass the functions of this group a copy of an annotation: the
  /// graph's own moves when they add a node.
  int read_axis(const Tree& tree, const Annotation& array);
  /// Gives the value for each axis, from one value, a list or a map. Axes that a map leaves out get null.
  std::vector<const Tree*> read_per_axis(const char* option, const Tree& tree, const Annotation& array);
  StatedAxes read_stated_axes(const Tree& entry, Annotation array);
  /// Builds a call of size() or coordinate(), whose second argument is an axis.
  NodeId build_axis_call(const formula::Expression& call, NodeId array, const Location& where);
  /// Replaces the names of axes in calls of index() by numbers. A name is looked up in `own`, if that is given, and
  /// then in the formula's arrays.
  formula::Expression with_axes_numbered(formula::Expression expression, const Location& where, const Annotation* own);

  // inputs.cpp
  NodeId build_input(const Tree& entry);
  NodeId build_read(const Tree& entry);
  InputAddress read_address(const Tree& entry);

  // options.cpp
  OptionValue read_option(const slabflow_option& option, const Tree& given, const Annotation& array);
  FormatOptions read_format_options(const FormatSchema& schema, const Tree& entry);
  void read_item(const slabflow_option& option, const Tree& item, const Annotation& array, OptionValue& value);
  NodeId read_input_option(const slabflow_option& option, const Tree& tree);
  void read_array(const slabflow_option& option, const Tree& tree, OptionValue& value);
  void read_nested(const slabflow_option& option, const Tree& tree, int depth, OptionValue& value);
  void read_number(const slabflow_option& option, const Tree& tree, OptionValue& value);
  Index read_integer(const Tree& tree, const char* name, Index minimum, Index maximum = Index{1} << 53);
  Coords read_shape(const Tree& tree);
  static std::optional<DType> read_dtype(const Tree& step);

  // outputs.cpp
  Output::Request read_output(const Tree& entry);
  void save(const Tree& name, Output::Request& request);
  void save_at_paths(const Tree& names, Output::Request& request);
  void state_axes(const Tree& entry, Output::Request& request);

  const Job& job_;
  const GraphContext& context_;
  GraphBuilder& graph_;
  SharedSteps* shared_;
  Results scalars_;
  Scope top_;
  Scope* scope_ = &top_;
  /// The bindings that are being built, outermost first.
  std::vector<const Tree*> building_;
};

/// Adds all variants of a sweep to the graph, and the files that compare them.
void load_sweep(const Job& sweep, const GraphContext& context, GraphBuilder& graph);

}  // namespace slabflow
