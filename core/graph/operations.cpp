// Adds the nodes of an operation to a graph. What the plugin declares decides whether they are kernels, a reduction, or
// the steps of an expansion.
#include "core/base/text.hpp"
#include "core/graph/annotations.hpp"
#include "core/graph/builder.hpp"
#include "core/graph/shapes.hpp"

namespace slabflow {
namespace {

Modes modes_of(const Invocation& invocation) {
  const OptionValue& value = invocation.value("mode");
  const int axes = invocation.inputs[0].ndim;
  Modes modes{};
  for (int axis = 0; axis < axes && !value.numbers.empty(); ++axis) {
    const auto [start, end] = modes.at(axis) = {static_cast<Mode>(value.at_end(axes, axis, 0)),
                                                static_cast<Mode>(value.at_end(axes, axis, 1))};
    for (const Mode whole : {Mode::wrap, Mode::keep}) {
      if ((start == whole) != (end == whole))
        refuse(value.where, "the modes wrap and keep must be at both ends of axis {}, or at neither end", axis);
    }
    if (invocation.prepared.signature.refuses_keep != 0 && start == Mode::keep)
      refuse(
          value.where,
          "{} cannot use the mode 'keep', which would copy values of the input into a derivative; choose another mode",
          invocation.name);
  }
  return modes;
}

/// Whether the ghost cells of an integer input could not hold a constant that a real result should see.
bool needs_real_ghosts(const Invocation& invocation) {
  if (invocation.prepared.signature.pattern != SLABFLOW_WINDOW) return false;
  const OptionValue& cval = invocation.value("cval");
  const DType input = invocation.inputs[0].dtype;
  const auto fits = [&](double number) { return HostArray::scalar(number).fits(input); };
  const auto has_constant = [](const auto& ends) { return std::ranges::count(ends, Mode::constant) > 0; };
  return !is_real(input) && is_real(invocation.prepared.results[0].array.dtype) &&
         std::ranges::any_of(modes_of(invocation), has_constant) &&
         (!cval.late.empty() || !std::ranges::all_of(cval.numbers, fits));
}

void refuse_complex(const Graph& graph, const std::string& operation, std::span<const NodeId> nodes) {
  for (const NodeId id : nodes) {
    if (is_complex(graph[id].dtype))
      refuse({},
             "{} cannot take '{}', which is {}; use real(), imag() or abs() of it, since this operation does not work "
             "on complex numbers",
             operation, graph[id].label, name_of(graph[id].dtype));
  }
}

/// An axis of an input, and the input that holds the positions at which it is read.
struct Indexing {
  int input;
  int axis;
  int list;
};

std::optional<Indexing> indexing_of(const Invocation& invocation) {
  for (const slabflow_access& access : invocation.prepared.accesses) {
    for (int axis = 0; axis < invocation.inputs[access.input].ndim; ++axis) {
      if (access.axes[axis].indexed_by > 0) return Indexing{access.input, axis, access.axes[axis].indexed_by};
    }
  }
  return std::nullopt;
}

}  // namespace

Results GraphBuilder::operation(const std::string& name, std::vector<NodeId> inputs, const Settings& settings,
                                std::optional<DType> dtype) {
  return invoke(name, std::move(inputs), settings, dtype, formula::asks_for_float64(dtype));
}

Results GraphBuilder::invoke(const std::string& name, std::vector<NodeId> inputs, const Settings& settings,
                             std::optional<DType> dtype, bool in_float64) {
  const auto invocation = std::make_shared<Invocation>();
  invocation->operation = registry_.find(name);
  if (invocation->operation == nullptr) refuse({}, "no loaded plugin offers the operation '{}'", name);
  check_input_count(name, *invocation->operation, std::ssize(inputs));
  const slabflow_complex_use complex_use = invocation->operation->complex_use;
  if (complex_use == SLABFLOW_COMPLEX_BY_PARTS && is_complex(graph_[inputs[0]].dtype))
    return converted_results(name, invoke_by_parts(name, std::move(inputs), settings, in_float64), dtype);
  const size_t may_be_complex = complex_use == SLABFLOW_TAKES_COMPLEX ? inputs.size() : 0;
  invocation->name = name;
  invocation->is_private = registry_.is_private(name);
  invocation->where = step_.where;
  invocation->in_float64 = in_float64;
  invocation->options = options_of(*invocation->operation);
  for (const slabflow_option* option : invocation->options) {
    const auto given = settings.find(option->name);
    if (given == settings.end() && (option->flags & SLABFLOW_OPTION_REQUIRED) != 0)
      refuse({}, "{} needs '{}', which is missing", name, option->name);
    OptionValue& value = invocation->values.emplace_back(
        given != settings.end() ? given->second : default_of(*option, graph_[inputs[0]].domain.axes()));
    for (OptionValue& named : value.items.empty() ? std::span(&value, 1) : std::span(value.items)) {
      if (named.input == no_node) continue;
      named.numbers = {static_cast<double>(inputs.size())};
      inputs.push_back(named.input);
    }
  }
  refuse_complex(graph_, name, std::span(inputs).subspan(may_be_complex));
  refuse_complex(graph_, name, invocation->late_nodes());
  for (NodeId& input : inputs) {
    const DType own = graph_[input].dtype;
    if (in_float64 && part_type_of(own) == SLABFLOW_FLOAT32)
      input = converted(input, is_complex(own) ? SLABFLOW_COMPLEX128 : SLABFLOW_FLOAT64);
  }
  invocation->input_nodes = inputs;
  prepare_invocation(graph_, *invocation);
  const Prepared& prepared = invocation->prepared;
  std::ranges::copy(prepared.warnings, std::back_inserter(graph_.remarks));
  if (prepared.given.empty()) adapt_inputs(*invocation);
  if (prepared.unstable.differs_from_0_1_0 != 0) graph_.changed_since_0_1_0.push_back(step_.label);

  const auto first_new = static_cast<NodeId>(graph_.nodes.size());
  const Results results = !prepared.given.empty() ? expand(*invocation)
                          : prepared.reduces()    ? add_reduction(invocation)
                                                  : add_kernels(invocation);
  for (const NamedNode& result : results) {
    if (result.node >= first_new) annotate(result.node, annotation_of_result(graph_, *invocation, inputs, result.node));
  }
  return converted_results(name, results, dtype);
}

Results GraphBuilder::converted_results(const std::string& name, Results results, std::optional<DType> dtype) {
  if (dtype && results.size() == 1) results[0].node = converted(results[0].node, *dtype);
  if (dtype && results.size() > 1 && dtype != SLABFLOW_FLOAT64)
    refuse({},
           "{} has several results, so 'dtype' cannot say which to convert; convert one in a step of its own, as in "
           "{{formula: STEP.RESULT, dtype: float32}}",
           name);
  return results;
}

Results GraphBuilder::invoke_by_parts(const std::string& name, std::vector<NodeId> inputs, const Settings& settings,
                                      bool in_float64) {
  // An element with a NaN in one part is skipped in both.
  const auto skip_nan = settings.find("skip_nan");
  const bool skips = skip_nan != settings.end() && skip_nan->second.numbers[0] != 0;
  const NodeId whole = inputs[0];
  inputs[0] = formula(skips ? "where(isnan(imag(a)), nan, real(a))" : "real(a)", {whole});
  Results results = invoke(name, inputs, settings, {}, in_float64);
  inputs[0] = formula(skips ? "where(isnan(real(a)), nan, imag(a))" : "imag(a)", {whole});
  const Results imaginary = invoke(name, inputs, settings, {}, in_float64);
  for (size_t i = 0; i < results.size(); ++i)
    results[i].node = formula("complex(a, b)", {results[i].node, imaginary[i].node});
  return results;
}

/// Gives the inputs the types and forms that the operation's first answer calls for, and asks it again.
void GraphBuilder::adapt_inputs(Invocation& invocation) {
  std::vector<NodeId>& inputs = invocation.input_nodes;
  if (invocation.prepared.signature.joins_types != 0) {
    join_types(inputs);
    prepare_invocation(graph_, invocation);
  }
  const std::vector<Prepared::Result>& results = invocation.prepared.results;
  const bool stays_whole = results.size() == 1 && !is_real(part_type_of(results[0].array.dtype));
  if (needs_real_ghosts(invocation) || (invocation.in_float64 && stays_whole)) {
    const std::optional<Indexing> indexing = indexing_of(invocation);
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (!indexing || i != indexing->list) inputs[i] = converted(inputs[i], invocation.inputs[i].real_dtype);
    }
    prepare_invocation(graph_, invocation);
  }
  if (!invocation.prepared.given.empty()) return;
  map_indices(invocation);
  if (invocation.prepared.signature.pattern != SLABFLOW_WINDOW) return;
  if (invocation.inputs[0].ndim == 0)
    refuse({}, "{} needs an array, but '{}' is a scalar", invocation.name, graph_[inputs[0]].label);
  invocation.modes = modes_of(invocation);
}

void GraphBuilder::join_types(std::vector<NodeId>& inputs) {
  formula::Builder build;
  const auto value_of = [&](NodeId id) {
    const Node& node = graph_[id];
    return node.domain.axes() == 0 ? build.scalar(id, node.dtype) : build.array(id, {node.dtype, node.real});
  };
  const formula::Value condition = build.scalar(no_node, SLABFLOW_BOOL);
  formula::Value joined = value_of(inputs[0]);
  for (const NodeId input : inputs) joined = build.where(condition, joined, value_of(input));
  for (NodeId& input : inputs) input = converted(input, joined.type.dtype);
}

/// If an input is read at a short list of indices, this has every rank gather the list, so that plans read only the
/// parts of the input that it names.
void GraphBuilder::map_indices(Invocation& invocation) {
  constexpr Index longest_list = 1 << 20;
  // A list in no order may need a block for each entry, and a block costs about as much as reading this many elements.
  constexpr Index block_cost = 1 << 12;
  const std::optional<Indexing> indexing = indexing_of(invocation);
  if (!indexing) return;
  NodeId& list = invocation.input_nodes[indexing->list];
  const NodeId array = invocation.input_nodes[indexing->input];
  const Domain& listed = graph_[list].domain;
  const Coords& whole = graph_[array].domain.bound;
  if (listed.axes() != 1 || listed.is_open() || graph_[list].loop != no_loop ||
      listed.bound[0] > std::min({longest_list, whole[indexing->axis], whole.product() / block_cost}))
    return;
  if (!gathers_.contains(list)) gathers_[list] = gathered(list, Node::Gather::Use::indices);
  list = add({.kind = Node::Picked{array, indexing->axis}, .dtype = SLABFLOW_INT64, .after = {gathers_[list]}});
  prepare_invocation(graph_, invocation);
}

Results GraphBuilder::add_kernels(const std::shared_ptr<const Invocation>& invocation) {
  const Prepared& prepared = invocation->prepared;
  const bool has_names = prepared.results.size() > 1 || prepared.signature.pattern == SLABFLOW_DECLARED;
  Results results;
  for (const auto& [name, array] : prepared.results) {
    const Node::Kernel kernel{invocation, static_cast<int>(results.size())};
    results.push_back(
        {has_names ? name : "",
         scalar_if_axisless(add(
             {.kind = kernel, .dtype = array.dtype, .real = array.real_dtype, .after = invocation->late_nodes()}))});
  }
  return results;
}

Results GraphBuilder::add_reduction(const std::shared_ptr<const Invocation>& invocation) {
  const Prepared& prepared = invocation->prepared;
  NodeId reduce = no_node;
  for (int round = 0; round <= prepared.signature.extra_rounds; ++round) {
    std::vector<NodeId> after = invocation->late_nodes();
    if (round > 0) after.insert(after.begin(), reduce);
    reduce = add({.kind = Node::Reduce{invocation, round}, .after = after});
  }
  Results results;
  for (const auto& [name, array] : prepared.results) {
    const auto number = static_cast<int>(results.size());
    Node node{.kind = Node::Result{number}, .dtype = array.dtype, .real = array.real_dtype, .after = {reduce}};
    const slabflow_result_role role = prepared.unstable.roles[number];
    if (role == SLABFLOW_COLUMN) node.kind = Node::Column{number};
    if (role == SLABFLOW_DENSE || role == SLABFLOW_FROM_ROWS) {
      node.kind = Node::Kernel{invocation, number};
      if (prepared.signature.pattern == SLABFLOW_TILES) node.after = graph_[reduce].after;
    }
    const NodeId id = add(std::move(node));
    graph_.nodes[reduce].kind.as<Node::Reduce>().results.push_back(id);
    results.push_back({name, scalar_if_axisless(id)});
  }
  return results;
}

NodeId GraphBuilder::select(NodeId input, const std::string& selection) {
  return operation("select", {input}, {{"select", {.given = true, .where = step_.where, .text = selection}}})[0].node;
}

NodeId GraphBuilder::true_positions(NodeId mask, NodeId array, int axis) {
  // A mask that is made from coordinate() has further axes of length 1, so that it broadcasts along this axis.
  if (const Domain own = graph_[mask].domain;
      own.axes() > 1 && own.axes() == graph_[array].domain.axes() - axis && own.bound.product() == own.bound[0])
    mask = select(mask, fmt::format(":, {}", fmt::join(std::vector(own.axes() - 1, 0), ", ")));
  if (graph_[mask].dtype != SLABFLOW_BOOL || graph_[mask].domain.axes() != 1)
    refuse({}, "'where' must be a bool array with one axis, but is {} {}", describe(graph_[mask].domain),
           name_of(graph_[mask].dtype));
  if (graph_[mask].loop != no_loop)
    refuse({},
           "the mask in 'where' changes inside the loop, so the length of this take could change from round to round, "
           "which iterate does not allow");
  if (!gathers_.contains(mask)) gathers_[mask] = gathered(mask, Node::Gather::Use::mask);
  return add({.kind = Node::Picked{array, axis}, .dtype = SLABFLOW_INT64, .after = {gathers_[mask]}});
}

}  // namespace slabflow
