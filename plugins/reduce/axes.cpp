#include "plugins/reduce/axes.hpp"

namespace slabflow {

Option ReducedAxes::skip_nan_option() {
  return {.name = "skip_nan", .kind = SLABFLOW_OPTION_FLAG, .default_text = "false", .help = "Leaves NaN out."};
}

std::vector<Option> ReducedAxes::options() {
  return {{.name = "axes",
           .kind = SLABFLOW_OPTION_AXIS,
           .flags = SLABFLOW_OPTION_LIST,
           .default_text = "all",
           .help = "The axes to reduce."},
          {.name = "keepdims",
           .kind = SLABFLOW_OPTION_FLAG,
           .default_text = "false",
           .help = "Keeps each reduced axis, with length 1."},
          skip_nan_option()};
}

ReducedAxes::ReducedAxes(const Array& input) : input_(input), terms_(element_count(input.shape, input.ndim)) {}

ReducedAxes::ReducedAxes(const Request& request, Index terms_per_slice) : input_(request.input()) {
  Index most_slices = 1;
  Index most_terms = 1;
  for (int axis = 0; axis < input_.ndim; ++axis) {
    const bool removed = std::ranges::count(request.numbers("axes"), axis) > 0;
    (removed ? terms_ : slices_) *= input_.shape[axis];
    (removed ? most_terms : most_slices) *= input_.bound[axis];
    if (removed && !request.flag("keepdims")) continue;
    if (!removed) result_axis_.at(axis) = result_.ndim;
    result_.shape[result_.ndim] = removed ? 1 : input_.shape[axis];
    result_.bound[result_.ndim++] = removed ? 1 : input_.bound[axis];
  }
  folds_ = most_slices > 1 && most_terms / terms_per_slice < most_slices;
}

bool ReducedAxes::removes_last_axis() const {
  int axis = input_.ndim - 1;
  while (axis > 0 && input_.shape[axis] == 1) --axis;
  return axis < 0 || result_axis_.at(axis) < 0;
}

void ReducedAxes::declare(Signature& signature, DType dtype) const {
  if (folds_) signature->pattern = SLABFLOW_DECLARED;
  InputAccess slices(0, input_);
  for (int axis = 0; axis < input_.ndim; ++axis) {
    if (result_axis_.at(axis) >= 0) slices.follow(axis, result_axis_.at(axis));
  }
  signature.access(slices);
  Array result = result_;
  result.dtype = dtype;
  result.real_dtype = is_real(dtype) || dtype != input_.dtype ? real_type_of(dtype) : input_.real_dtype;
  signature.result(result);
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
