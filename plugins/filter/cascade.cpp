#include "plugins/filter/cascade.hpp"

#include "plugins/filter/keys.hpp"

namespace slabflow {

Pass Pass::along(int axis, int before, const std::vector<double>& weights, DType real) {
  Pass pass;
  pass.reach.before.at(axis) = before;
  pass.reach.after.at(axis) = static_cast<int>(weights.size()) - 1 - before;
  Offset offset{};
  offset.at(axis) = -before;
  for (const double weight : weights) {
    pass.add_tap(offset, weight, real);
    ++offset.at(axis);
  }
  return pass;
}

void Pass::add_tap(const Offset& offset, double weight, DType real) {
  const double rounded = real == SLABFLOW_FLOAT32 ? static_cast<float>(weight) : weight;
  if (rounded != 0) taps.push_back({offset, rounded});
}

Chain Chain::box(const Reach& window, int axes) {
  Chain chain;
  for (int axis = axes - 1; axis >= 0; --axis) {
    if (window.size(axis) == 1) continue;
    chain.passes.push_back(
        Pass::along(axis, window.before.at(axis), std::vector(window.size(axis), 1.0), SLABFLOW_FLOAT64));
  }
  return chain;
}

Reach Chain::reach(size_t first) const {
  Reach sum;
  for (size_t i = first; i < passes.size(); ++i) sum = sum + passes[i].reach;
  return sum;
}

Cascade::Cascade(const Array& input, Recipe recipe) : input_(input), recipe_(std::move(recipe)) {
  for (Chain& chain : recipe_.chains) {
    if (chain.passes.empty()) chain.passes.push_back({{}, {Tap{}}});
  }
}

Index Cascade::workspace_bytes(const Index* shape, bool on_gpu) const {
  if (on_gpu) return gpu_workspace_bytes(shape);
  const Index buffers = recipe_.chains.size() > 1 ? 3 : 2;
  return buffers * Workspace::bytes_for(shape, input_.ndim, reach(),
                                        picks(recipe_.join) ? key_type_of(input_.dtype) : recipe_.sum);
}

}  // namespace slabflow
