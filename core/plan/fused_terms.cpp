#include "core/plan/fused_terms.hpp"

#include "core/formula/kernel.hpp"

namespace slabflow {
namespace {

using fusion::Term;

std::string literal_of(const HostArray& scalar) {
  return joined("from_word<", scalar.dtype(), ">(", static_cast<uint64_t>(scalar.words()[0]), "ULL)");
}

class TermWriter {
 public:
  TermWriter(const Graph& graph, const Pass& pass, Fusion& fusion) : graph_(graph), pass_(pass), fusion_(fusion) {}

  void run() {
    fusion_.program.shape = pass_.domain.shape;
    for (const int index : fusion_.tasks) {
      const Task& task = pass_.tasks[index];
      const Node& node = graph_[task.node];
      const int result = node.kind.is<Node::Formula>() ? add_formula(index) : add_window(task, node);
      results_[index] = cast(result, node.dtype);
    }
    for (const auto& [task, root] : fusion_.outputs) {
      fusion::Output output;
      if (root == none) output.terms.push_back(results_.at(task));
      for (const Task::Input& input : root == none ? std::vector<Task::Input>{} : pass_.roots[root].inputs)
        output.terms.push_back(term_of(input));
      if (root != none && pass_.roots[root].kind.is<Root::ToReduce>()) {
        const Accumulator& accumulator = *accumulator_of(graph_[pass_.roots[root].node]);
        output.accumulator = accumulator.type;
        include(accumulator.header);
      }
      fusion_.program.outputs.push_back(std::move(output));
    }
  }

 private:
  template <class Kind = Term::Expression>
  int add(DType dtype, Kind kind) {
    fusion_.program.terms.emplace_back(Term{Term::Expression{}, dtype}).kind = std::move(kind);
    return static_cast<int>(fusion_.program.terms.size()) - 1;
  }

  int cast(int term, DType dtype) {
    if (fusion_.program.terms[term].dtype == dtype) return term;
    return add(dtype, {joined("static_cast<", dtype, ">($0)"), {{term}}});
  }

  void include(const CudaHeader& header) {
    std::vector<CudaHeader>& headers = fusion_.program.headers;
    if (std::ranges::none_of(headers,
                             [&](const CudaHeader& other) { return std::string_view(other.name) == header.name; }))
      headers.push_back(header);
  }

  /// In the array's own type.
  int term_of(const Task::Input& input) {
    if (const auto known = results_.find(input.task); known != results_.end()) return known->second;
    const DType dtype = graph_[pass_.tasks[input.task].node].dtype;
    const int term = add(dtype, Term::Load{static_cast<int>(fusion_.inputs.size())});
    fusion_.inputs.push_back(input);
    fusion_.program.inputs.push_back(dtype);
    // Readers that share a task are in one frame, and so broadcast it alike.
    return results_[input.task] = term;
  }

  /// The host evaluates what is the same for all elements, as it does for a formula's own kernel.
  int add_uniform(const formula::Program& part, int task) {
    const DType dtype = part.dtype;
    if (part.payloads(formula::Op::scalar).empty()) return add(dtype, {literal_of(formula::evaluate(part))});
    const bool changes =
        std::ranges::any_of(part.payloads(formula::Op::scalar), [&](NodeId id) { return graph_[id].loop != no_loop; });
    return add(dtype, Term::Uniform{part, task, changes ? device_text_of(graph_, part) : ""});
  }

  std::string index_text(Index payload) const {
    const int axes = pass_.domain.axes();
    if (payload != formula::flat_index) return joined("int64_t{@", (payload + axes) % axes, "}");
    std::string text = "int64_t{@0}";
    for (int axis = 1; axis < axes; ++axis) text = joined("(", text, " * #", axis, " + @", axis, ")");
    return text;
  }

  int add_formula(int index) {
    const Task& task = pass_.tasks[index];
    const formula::Program& program = task.program;
    const std::vector<bool> uniform = program.uniform();
    std::vector<int> terms(program.code.size(), none);
    const auto term_at = [&](int i) {
      return terms[i] != none ? terms[i] : terms[i] = add_uniform(program.part(i), index);
    };
    auto input = task.inputs.begin();
    for (size_t i = 0; i < terms.size(); ++i) {
      const formula::Instruction& instruction = program.code[i];
      if (uniform[i]) continue;
      if (instruction.op == formula::Op::load) {
        terms[i] = cast(term_of(*input++), instruction.type());
      } else if (instruction.op == formula::Op::index) {
        terms[i] = add(instruction.type(), {index_text(instruction.payload), {}, {}, task.periodic});
      } else {
        Term::Expression call{formula::cuda_function_of(instruction) + "("};
        for (const int argument : instruction.arguments) {
          append(call.text, call.arguments.empty() ? "$" : ", $", call.arguments.size());
          call.arguments.push_back({term_at(argument)});
        }
        call.text += ")";
        terms[i] = add(instruction.type(), std::move(call));
      }
    }
    return term_at(program.result);
  }

  int add_window(const Task& task, const Node& node) {
    const Stencil& stencil = *stencil_of(node);
    const Invocation& invocation = *node.invocation();
    include(stencil.header);
    std::vector<int> terms{term_of(task.inputs[0])};
    // Beyond an edge in the mode `constant`, each term is what it comes to if all its inputs are that constant.
    std::vector<int> constants(stencil.terms.size(), none);
    const std::function<int(int)> constant_of = [&](int number) {
      if (constants[number] != none) return constants[number];
      const DType dtype = invocation.inputs[0].dtype;
      if (number == Stencil::input)
        return constants[number] =
                   add(dtype, {literal_of(HostArray::scalar(invocation.value("cval").numbers[0]).converted(dtype))});
      Term::Expression expression{stencil.terms[number].expression};
      for (const Stencil::Argument& argument : stencil.terms[number].arguments)
        expression.arguments.push_back({constant_of(argument.term)});
      return constants[number] = add(stencil.terms[number].dtype, std::move(expression));
    };
    const bool has_constant = std::ranges::any_of(
        invocation.modes, [](const auto& ends) { return std::ranges::count(ends, Mode::constant) > 0; });
    for (const Stencil::Term& term : std::span(stencil.terms).subspan(1)) {
      Term::Expression expression{term.expression, {}, invocation.modes, task.periodic};
      for (const auto& [number, offset] : term.arguments)
        expression.arguments.push_back(
            {terms[number], offset, has_constant && offset != Offset{} ? constant_of(number) : none});
      terms.push_back(add(term.dtype, std::move(expression)));
    }
    return with_kept_border(task, node, terms.front(), cast(terms.back(), node.dtype));
  }

  int with_kept_border(const Task& task, const Node& node, int input, int result) {
    const Invocation& invocation = *node.invocation();
    const slabflow_signature& signature = invocation.prepared.signature;
    std::string border;
    for (int axis = 0; axis < node.domain.axes(); ++axis) {
      if (invocation.modes.at(axis)[0] != Mode::keep) continue;
      append(border, "@", axis, " < ", signature.reach_before[axis], " || @", axis, " >= #", axis, " - ",
             signature.reach_after[axis], " || ");
    }
    if (border.empty()) return result;
    return add(node.dtype,
               {joined(border, "false ? convert<", node.dtype, ">($0) : $1"), {{input}, {result}}, {}, task.periodic});
  }

  const Graph& graph_;
  const Pass& pass_;
  Fusion& fusion_;
  std::map<int, int> results_;  ///< the terms of tasks
};

}  // namespace

const Stencil* stencil_of(const Node& node) {
  if (!node.has_pattern(SLABFLOW_WINDOW)) return nullptr;
  const Invocation& invocation = *node.invocation();
  const auto* stencil = static_cast<const Stencil*>(invocation.prepared.unstable.stencil);
  const bool is_usable = stencil != nullptr && stencil->terms.size() > 1 && invocation.late_nodes().empty() &&
                         invocation.value("cval").numbers.size() == 1;
  return is_usable ? stencil : nullptr;
}

const Accumulator* accumulator_of(const Node& node) {
  const Invocation& invocation = *node.invocation();
  return invocation.late_nodes().empty() ? static_cast<const Accumulator*>(invocation.prepared.unstable.accumulator)
                                         : nullptr;
}

bool needs_no_host(const Graph& graph, const Root& root) {
  if (root.store() != none && root.record == no_node) return true;
  const Accumulator* accumulator = root.kind.is<Root::ToReduce>() ? accumulator_of(graph[root.node]) : nullptr;
  return accumulator != nullptr && !accumulator->finisher.empty();
}

std::string device_text_of(const Graph& graph, const formula::Program& program) {
  using formula::Op;
  if (program.has_complex()) return {};
  std::string text = "[&] {\n";
  for (size_t i = 0; i < program.code.size(); ++i) {
    const formula::Instruction& instruction = program.code[i];
    if (is_transcendental(instruction.op)) return {};
    const DType type = instruction.type();
    append(text, "const ", type, " s", i, " = ");
    if (instruction.op == Op::constant) {
      append(text, "from_word<", type, ">(", static_cast<uint64_t>(instruction.payload), "ULL);\n");
    } else if (instruction.op == Op::scalar) {
      append(text, "convert<", type, ">(from_word<", graph[static_cast<NodeId>(instruction.payload)].dtype,
             ">(scalars[", instruction.payload, "]));\n");
    } else {
      text +=
          fmt::format("{}(s{});\n", formula::cuda_function_of(instruction), fmt::join(instruction.arguments, ", s"));
    }
  }
  return joined(text, "return s", program.result, ";\n}()");
}

void write_terms(const Graph& graph, const Pass& pass, Fusion& fusion) { TermWriter(graph, pass, fusion).run(); }

}  // namespace slabflow
