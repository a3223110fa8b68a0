#include "plugins/reduce/axes.hpp"

#include <bit>

namespace slabflow {

Option ReducedAxes::axes_option(const char* help) {
  return {
      .name = "axes", .kind = SLABFLOW_OPTION_AXIS, .flags = SLABFLOW_OPTION_LIST, .default_text = "all", .help = help};
}

Option ReducedAxes::keepdims_option() {
  return {.name = "keepdims",
          .kind = SLABFLOW_OPTION_FLAG,
          .default_text = "false",
          .help = "Keeps each reduced axis with length 1, so that the result broadcasts against the input."};
}

Option ReducedAxes::skip_nan_option() {
  return {.name = "skip_nan",
          .kind = SLABFLOW_OPTION_FLAG,
          .default_text = "false",
          .help = "Leaves NaN values out, as if they were not there."};
}

std::vector<Option> ReducedAxes::options() {
  return {axes_option("The axes to reduce, which the result no longer has."), keepdims_option(), skip_nan_option()};
}

ReducedAxes::ReducedAxes(const Array& input) : input_(input), terms_(element_count(input.shape, input.ndim)) {}

ReducedAxes::ReducedAxes(const Array& input, std::span<const double> axes, bool keepdims, Index terms_per_slice)
    : input_(input) {
  Index most_slices = 1;
  Index most_terms = 1;
  for (int axis = 0; axis < input_.ndim; ++axis) {
    const bool removed = std::ranges::count(axes, axis) > 0;
    (removed ? terms_ : slices_) *= input_.shape[axis];
    (removed ? most_terms : most_slices) *= input_.bound[axis];
    if (removed && !keepdims) continue;
    if (!removed) result_axis_.at(axis) = result_.ndim;
    result_.shape[result_.ndim] = removed ? 1 : input_.shape[axis];
    result_.bound[result_.ndim++] = removed ? 1 : input_.bound[axis];
  }
  folds_ = terms_per_slice == always_folds || (most_slices > 1 && most_terms / terms_per_slice < most_slices);
}

Index ReducedAxes::frames_in_group() const {
  // A group's float64 sums take at most a sixteenth of the bytes of its uint16 frames, and there are enough groups to
  // share out.
  constexpr Index least_frames = 64;
  constexpr Index most_groups = 128;
  // A float64 can add this many 32-bit integers exactly.
  constexpr Index most_frames = 1 << 20;
  const Index length = input_.bound[0];
  if (!folds_ || result_axis_[0] >= 0 || result_axis_.at(input_.ndim - 1) < 0 || length < 3 * least_frames) return 0;
  return std::clamp(static_cast<Index>(std::bit_ceil(static_cast<uint64_t>(ceil_div(length, most_groups)))),
                    least_frames, most_frames);
}

std::string ReducedAxes::terms_formula() const {
  std::string product = "1";
  for (int axis = 0; axis < input_.ndim; ++axis)
    product += result_axis_.at(axis) < 0 ? joined(" * size(a, ", axis, ")") : "";
  return product;
}

bool ReducedAxes::removes_last_axis() const {
  int axis = input_.ndim - 1;
  while (axis > 0 && input_.shape[axis] == 1) --axis;
  return axis < 0 || result_axis_.at(axis) < 0;
}

void ReducedAxes::declare(Signature& signature, DType dtype, const char* name) const {
  if (folds_) signature->pattern = SLABFLOW_DECLARED;
  InputAccess slices(0, input_);
  for (int axis = 0; axis < input_.ndim; ++axis) {
    if (result_axis_.at(axis) >= 0) slices.follow(axis, result_axis_.at(axis));
  }
  signature.access(slices);
  Array result = result_;
  result.dtype = dtype;
  result.real_dtype = is_real(dtype) || dtype != input_.dtype ? real_type_of(dtype) : input_.real_dtype;
  signature.result(result, name);
}

SlicedBlock ReducedAxes::slice(const Call& call) const {
  const Block& input = call.input();
  std::array<Index, max_axes> across{};
  std::array<Index, max_axes> within{};
  Operand places{};
  Index first_place = 0;
  Index dense_stride = 1;
  for (int axis = input.ndim - 1; axis >= 0; --axis) {
    const int kept_as = result_axis_.at(axis);
    across.at(axis) = kept_as < 0 ? 1 : (folds_ ? call.output().shape[kept_as] : input.shape[axis]);
    within.at(axis) = kept_as < 0 ? input.shape[axis] : 1;
    if (kept_as < 0) continue;
    places.strides[axis] = folds_ ? call.output().strides[kept_as] : dense_stride;
    first_place += folds_ ? 0 : input.origin[axis] * dense_stride;
    dense_stride *= input_.shape[axis];
  }
  std::vector<Operand> inputs;
  inputs.reserve(call.input_count());
  for (int i = 0; i < call.input_count(); ++i) inputs.push_back(operand_of(call.input(i)));
  return {{across.data(), input.ndim, {inputs[0], places}}, {within.data(), input.ndim, inputs}, first_place};
}

}  // namespace slabflow
