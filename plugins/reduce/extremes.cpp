#include "plugins/reduce/extremes.hpp"

#include "plugins/reduce/extremes.cuh"

#include "plugins/reduce/groups/expansions.hpp"
#include "plugins/reduce/partial.hpp"
#include "plugins/reduce/sweep.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

constexpr Index least_terms_for_extremes = 4;

void refuse_if_empty(Index terms) {
  if (terms == 0) throw std::invalid_argument("its input is empty, so there are no elements to choose from");
}

}  // namespace

Schema Extreme::schema_of(End end) {
  Schema schema{.name = end == End::least ? "min" : "max",
                .help = end == End::least ? "Gives the minimum of an array." : "Gives the maximum of an array.",
                .result_help = "The input's type.",
                .pattern = SLABFLOW_REDUCTION,
                .options = ReducedAxes::options()};
  add_group_options(schema);
  schema.example = end == End::least ? "{op: min, input: volume}" : "{op: max, input: volume, axes: [0]}";
  return schema;
}

Extreme::Extreme(End end, const Request& request, Signature& signature)
    : end_(end),
      axes_(request, least_terms_for_extremes),
      dtype_(request.input().dtype),
      skip_nan_(request.flag("skip_nan")) {
  signature.keep_units();
  if (expand_groups(request, signature, folding().options.fold)) return;
  refuse_if_empty(axes_.terms());
  axes_.declare(signature, dtype_);
  if (!axes_.folds()) signature.state(axes_.slices(), SLABFLOW_MERGE_MAX);
  if (!axes_.folds() && axes_.slices() == 1) {
    const char* which = end == End::least ? "End::least" : "End::greatest";
    accumulator_ = {{reduce_headers, "plugins/reduce/extremes.cuh"},
                    joined("ExtremeAccumulator<", dtype_, ", ", which, ", ", skip_nan_, ">")};
    if (!axes_.leaves_axes()) accumulator_.finisher = joined("finish_extreme<", dtype_, ", ", which, ">");
    unstable(signature).accumulator = &accumulator_;
  }
  if (const Index group = axes_.frames_in_group(); group > 0)
    signature.give(PartialReduction::add_steps(signature, 0, end == End::least ? Partial::least : Partial::greatest,
                                               group, skip_nan_));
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
          .help = end == End::least ? "Finds where the minimum is. Of equal values, it takes the first."
                                    : "Finds where the maximum is. Of equal values, it takes the first.",
          .result_help =
              ".index is the index in the flattened array, and .position has one index for each axis. If axis is "
              "given, there is only .index: an int64 array of indices along that axis.",
          .pattern = SLABFLOW_REDUCTION,
          .options = {{.name = "axis",
                       .kind = SLABFLOW_OPTION_AXIS,
                       .help = "Searches each line along this axis. By default, the whole array is searched."},
                      ReducedAxes::skip_nan_option()},
          .example = end == End::least ? "{op: argmin, input: volume, axis: 0}" : "{op: argmax, input: volume}"};
}

Place::Place(End end, const Request& request, Signature& signature)
    : end_(end), input_(request.input()), skip_nan_(request.flag("skip_nan")) {
  if (request.given("axis")) {
    declare_along(static_cast<int>(request.integer("axis")), signature);
    return;
  }
  refuse_if_empty(element_count(input_.shape, input_.ndim));
  signature.result(SLABFLOW_INT64, "index");
  signature.result(array_of(SLABFLOW_INT64, std::array{Index{input_.ndim}}), "position");
  signature.state(sizeof(Claimant) / sizeof(int64_t), SLABFLOW_MERGE_CUSTOM);
}

void Place::declare_along(int axis, Signature& signature) {
  // Longer lines need not fit in memory: their extremes are found first, and then the least index that holds one.
  constexpr Index longest_whole_line = 1 << 16;
  refuse_if_empty(input_.shape[axis]);
  if (input_.bound[axis] <= longest_whole_line)
    return lines_.emplace(input_, axis, ReducedAxes::always_folds).declare(signature, SLABFLOW_INT64, "index");
  const auto along = static_cast<double>(axis);
  const int extreme = signature.step(end_ == End::least ? "min" : "max", {0},
                                     {{"axes", {along}}, {"keepdims", {1}}, Setting::own("skip_nan")});
  const int places =
      signature.formula(joined("where(a == b or (isnan(a) and isnan(b)), index(", axis, "), size(a, ", axis, "))"),
                        {0, extreme}, SLABFLOW_INT64);
  // This is 0 everywhere, but refuses a line of nothing but NaN as a short line is refused.
  const int zero = signature.step("argmax", {extreme}, {{"axis", {along}}, Setting::own("skip_nan")}, "index");
  signature.give(signature.formula("a + b", {signature.step("min", {places}, {{"axes", {along}}}), zero}), "index");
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
  if (is_real(input_.dtype) && best.claim == 0)
    throw std::domain_error("every element is NaN, and 'skip_nan' leaves none to choose from");
  auto rest = *outcome.result<Index>(0) = static_cast<Index>(~best.inverted_index);
  for (int axis = input_.ndim - 1; axis >= 0; --axis) {
    outcome.result<Index>(1)[axis] = rest % input_.shape[axis];
    rest /= input_.shape[axis];
  }
}

}  // namespace slabflow
