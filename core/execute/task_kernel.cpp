#include "core/execute/task_kernel.hpp"
#include "core/plan/fused_terms.hpp"

namespace slabflow {
namespace {

void run_formula(const formula::Kernel& kernel, const ThreadResources& at, std::span<const View> inputs,
                 const View& output) {
  if (!at.device.is_gpu()) return kernel.run_on_cpu(inputs, output, at.workspace);
  formula::CudaLaunch launch = kernel.for_gpu(inputs, output);
  std::array<void*, 3> arguments{&launch.grid, launch.operands.data(), launch.uniforms.data()};
  at.queue.launch(launch.kernel.describe(arguments.data()));
}

/// Whether it is known not to use the indices of its elements.
bool ignores_place(const Node& node, const Task& task) {
  if (node.kind.is<Node::Formula>()) return task.program.payloads(formula::Op::index).empty();
  const Stencil* stencil = stencil_of(node);
  const auto uses_index = [](const Stencil::Term& term) { return term.expression.find('@') != std::string::npos; };
  return stencil != nullptr && std::ranges::none_of(stencil->terms, uses_index) &&
         std::ranges::count(node.invocation()->modes, std::array{Mode::keep, Mode::keep}) == 0;
}

}  // namespace

View seen_from(const Box& box, const View& input, const Access& access) {
  View view{input.data, input.dtype, box, Coords::filled(box.axes(), 0)};
  for (int axis = 0; axis < input.box.axes(); ++axis) {
    const AxisAccess& along = access.axes[axis];
    const Index first = (along.from < 0 ? 0 : box.lo[along.from] * along.scale) + along.low;
    view.data += (first - input.box.lo[axis]) * input.strides[axis] * bytes_of(input.dtype);
    if (along.from >= 0) view.strides[along.from] = input.strides[axis] * along.scale;
  }
  return view;
}

TaskKernel::TaskKernel(const Graph& graph, const Pass& pass, const Task& task, const Values& values)
    : node_(graph[task.node]), pass_(pass), task_(task) {
  for (const Task::Input& input : task.inputs) {
    input_shapes_.push_back(graph[pass.tasks[input.task].node].domain.shape);
    input_types_.push_back(graph[pass.tasks[input.task].node].dtype);
  }
  if (node_.kind.is<Node::Formula>()) formula_.emplace(task.program, node_.domain.shape, values);
  ignores_place_ = task.periodic.any() && ignores_place(node_, task);
  if (!node_.kind.is<Node::Kernel>()) return;
  operator_.emplace(node_, values);
  if (operator_->signature().pattern == SLABFLOW_POINTWISE) std::ranges::fill(input_shapes_, node_.domain.shape);
  if (std::ranges::count(node_.invocation()->modes, std::array{Mode::keep, Mode::keep}) > 0) {
    formula_.emplace(formula::conversion(0, node_.invocation()->inputs[0].dtype, node_.dtype), node_.domain.shape,
                     values);
  }
}

std::vector<View> TaskKernel::broadcast(std::span<const View> inputs, const Box& box) const {
  std::vector<View> views;
  views.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) views.push_back(seen_from(box, inputs[i], task_.inputs[i].access));
  return views;
}

void TaskKernel::run(const ThreadResources& at, std::span<const View> inputs, const View& output, Index layer) const {
  if (task_.periodic.none() || ignores_place_) return run_inside(at, inputs, output, layer);
  // Each piece beyond an edge is computed as the piece inside that it repeats, with its inputs moved alike.
  for (const PeriodicPiece& piece : periodic_pieces(output.box, node_.domain.shape)) {
    const auto moved = [&](View view) {
      for (int axis = 0; axis < view.box.axes(); ++axis) {
        view.box.lo[axis] += piece.inside.lo[axis] - piece.extended.lo[axis];
        view.box.hi[axis] += piece.inside.lo[axis] - piece.extended.lo[axis];
      }
      return view;
    };
    std::vector<View> views;
    views.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      views.push_back(task_.inputs[i].access.local ? moved(inputs[i]) : inputs[i]);
    run_inside(at, views, moved(output.at(piece.extended)), layer);
  }
}

void TaskKernel::run_inside(const ThreadResources& at, std::span<const View> inputs, const View& output,
                            Index layer) const {
  if (node_.kind.is<Node::Formula>()) return run_formula(*formula_, at, broadcast(inputs, output.box), output);
  switch (operator_->signature().pattern) {
    case SLABFLOW_POINTWISE: return operator_->compute(at, broadcast(inputs, output.box), input_shapes_, output);
    case SLABFLOW_WINDOW: return run_window(at, inputs, output);
    case SLABFLOW_DECLARED:
      return operator_->compute(at, as_declared(inputs, output.box, layer), input_shapes_, output);
    default: {
      std::vector<View> tiles;
      for (const View& input : inputs) tiles.push_back(input.at(output.box));
      return operator_->compute(at, tiles, input_shapes_, output);
    }
  }
}

std::vector<View> TaskKernel::as_declared(std::span<const View> inputs, const Box& box, Index layer) const {
  std::vector<View> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Access& whole = task_.inputs[i].access;
    const Access access = pass_.layers > 1 ? whole.layer(layer, pass_.layer_thickness) : whole;
    const Coords zeros = Coords::filled(input_shapes_[i].size(), 0);
    const Box read =
        access.is_used_by(box) ? intersection(access.needed(box), Box::whole(input_shapes_[i])) : Box{zeros, zeros};
    views.push_back(access.is_used_by(box) && !read.empty() ? inputs[i].at(read)
                                                            : View{nullptr, input_types_[i], {zeros, zeros}, zeros});
  }
  return views;
}

void TaskKernel::run_window(const ThreadResources& at, std::span<const View> inputs, const View& output) const {
  const Modes& modes = node_.invocation()->modes;
  const Box reached = task_.inputs[0].access.needed(output.box);
  std::vector<View> centres;
  for (const View& input : inputs) {
    centres.push_back(input.at(output.box));
    if (input.box.contains(reached)) continue;
    at.queue.fill_ghosts({input.at(reached), input.box, node_.domain.shape, modes, operator_->constants(input.dtype)});
  }
  operator_->compute(at, centres, input_shapes_, output);
  if (!formula_) return;
  Box inner = Box::whole(node_.domain.shape);
  for (int axis = 0; axis < inner.axes(); ++axis) {
    if (modes.at(axis)[0] != Mode::keep) continue;
    inner.lo[axis] += operator_->signature().reach_before[axis];
    inner.hi[axis] -= operator_->signature().reach_after[axis];
  }
  for (const Box& border : difference(output.box, inner))
    run_formula(*formula_, at, std::array{inputs[0].at(border)}, output.at(border));
}

}  // namespace slabflow
