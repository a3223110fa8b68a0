#include "plugins/reduce/extremes.hpp"

#include "plugins/reduce/extremes.cuh"

namespace slabflow {
namespace {

constexpr Index least_terms_for_extremes = 4;

void refuse_if_empty(Index terms) {
  if (terms == 0) throw std::invalid_argument("there are no elements to choose from");
}

}  // namespace

Schema Extreme::schema_of(End end) {
  return {.name = end == End::least ? "min" : "max",
          .help = end == End::least ? "Gives the least element." : "Gives the greatest element.",
          .result_help = "The input's type.",
          .pattern = SLABFLOW_REDUCTION,
          .options = ReducedAxes::options()};
}

Extreme::Extreme(End end, const Request& request, Signature& signature)
    : end_(end),
      axes_(request, least_terms_for_extremes),
      dtype_(request.input().dtype),
      skip_nan_(request.flag("skip_nan")) {
  refuse_if_empty(axes_.terms());
  axes_.declare(signature, dtype_);
  if (!axes_.folds()) signature.state(axes_.slices(), SLABFLOW_MERGE_MAX);
}

void Extreme::finish(const Outcome& outcome) const {
  with_type(dtype_, [&](auto zero) {
    using T = decltype(zero);
    for (Index slice = 0; slice < axes_.slices(); ++slice) {
      outcome.result<T>()[slice] = from_claim<T>(word_of_claim(outcome->state[slice]), end_);
    }
  });
}

Schema Place::schema_of(End end) {
  return {.name = end == End::least ? "argmin" : "argmax",
          .help = end == End::least ? "Finds the first least element." : "Finds the first greatest element.",
          .result_help = ".index, the flat index; .position, one index for each axis.",
          .pattern = SLABFLOW_REDUCTION,
          .options = {ReducedAxes::skip_nan_option()}};
}

Place::Place(End end, const Request& request, Signature& signature)
    : end_(end), input_(request.input()), skip_nan_(request.flag("skip_nan")) {
  refuse_if_empty(element_count(input_.shape, input_.ndim));
  signature.result(SLABFLOW_INT64, "index");
  signature.result(array_of(SLABFLOW_INT64, std::array{Index{input_.ndim}}), "position");
  signature.state(sizeof(Claimant) / sizeof(int64_t), SLABFLOW_MERGE_CUSTOM);
}

Index Place::workspace_bytes(const Index* /*shape*/, bool on_gpu) {
  return on_gpu ? most_claimants * sizeof(Claimant) : 0;
}

SlicedBlock Place::slice(const Call& call) {
  const Block& input = call.input();
  Operand indices{};
  Index first = 0;
  for (int axis = 0; axis < input.ndim; ++axis) {
    indices.strides[axis] = element_count(input.global_shape + axis + 1, input.ndim - axis - 1);
    first += input.origin[axis] * indices.strides[axis];
  }
  return {{nullptr, 0, {Operand{}, Operand{}}}, {input.shape, input.ndim, {operand_of(input), indices}}, first};
}

void Place::merge(int /*round*/, int64_t* into, const int64_t* from) {
  auto& kept = *reinterpret_cast<Claimant*>(into);
  kept = Claimant::merge(kept, *reinterpret_cast<const Claimant*>(from));
}

void Place::finish(const Outcome& outcome) const {
  const Claimant& best = *reinterpret_cast<const Claimant*>(outcome->state);
  if (is_real(input_.dtype) && best.claim == 0) throw std::domain_error("every element is NaN");
  auto rest = *outcome.result<Index>(0) = static_cast<Index>(~best.inverted_index);
  for (int axis = input_.ndim - 1; axis >= 0; --axis) {
    outcome.result<Index>(1)[axis] = rest % input_.shape[axis];
    rest /= input_.shape[axis];
  }
}

}  // namespace slabflow
