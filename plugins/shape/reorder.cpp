// transpose, flip and roll.
#include <algorithm>

#include "plugins/shape/operations.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {

Schema Transpose::schema() {
  return {.name = "transpose",
          .help = "Puts the axes in another order.",
          .result_help = "The input's type.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "axes",
                       .kind = SLABFLOW_OPTION_AXIS,
                       .flags = SLABFLOW_OPTION_LIST,
                       .help = "The input's axes, in their new order. By default, the order is reversed."}},
          .complex_use = SLABFLOW_TAKES_COMPLEX,
          .example = "{op: transpose, input: projections, axes: [1, 0, 2]}"};
}

Transpose::Transpose(const Request& request, Signature& signature) {
  signature.keep_units();
  const Array& input = request.input();
  if (request.given("axes") && std::ssize(request.numbers("axes")) != input.ndim)
    throw OptionError("axes", joined("'axes' must name each of the ", input.ndim, " axes once"));
  Array result = input;
  InputAccess access(0, input);
  for (int axis = 0; axis < input.ndim; ++axis) {
    const int from = request.given("axes") ? static_cast<int>(request.integer("axes", axis)) : input.ndim - 1 - axis;
    result.shape[axis] = input.shape[from];
    result.bound[axis] = input.bound[from];
    access.follow(from, axis);
  }
  add(signature, access);
  signature.result(result);
}

Schema Flip::schema() {
  return {.name = "flip",
          .help = "Reverses the order of the elements along axes.",
          .result_help = "The input's type.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "axes",
                       .kind = SLABFLOW_OPTION_AXIS,
                       .flags = SLABFLOW_OPTION_LIST,
                       .default_text = "all",
                       .help = "The axes to reverse."}},
          .complex_use = SLABFLOW_TAKES_COMPLEX,
          .example = "{op: flip, input: volume, axes: [1]}"};
}

Flip::Flip(const Request& request, Signature& signature) {
  signature.keep_units();
  const Array& input = request.input();
  InputAccess access(0, input);
  for (int axis = 0; axis < input.ndim; ++axis) {
    const bool reverses = std::ranges::count(request.numbers("axes"), axis) > 0;
    access.follow(axis, axis, reverses ? -1 : 1, reverses ? input.shape[axis] - 1 : 0);
  }
  add(signature, access);
  signature.result(input);
}

Schema Roll::schema() {
  return {.name = "roll",
          .help = "Shifts the elements. Those that leave an axis at one end come back at the other.",
          .result_help = "The input's type.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "shift",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
                       .help = "The number of elements to shift by. A positive one moves towards greater indices.",
                       .neutral_text = "0"}},
          .complex_use = SLABFLOW_TAKES_COMPLEX,
          .example = "{op: roll, input: volume, shift: [0, 0, 5]}"};
}

Roll::Roll(const Request& request, Signature& signature) {
  signature.keep_units();
  const Array& input = request.input();
  std::vector<std::vector<Stretch>> by_axis;
  for (int axis = 0; axis < input.ndim; ++axis) {
    if (request.integer("shift", axis) != 0) require_known_length(input, axis);
    const Index length = std::max<Index>(input.bound[axis], 1);
    const Index shift = request.integer("shift", axis) - round_down(request.integer("shift", axis), length);
    by_axis.push_back({{shift, length, 1, -shift}});
    if (shift > 0) by_axis.back().push_back({0, shift, 1, length - shift});
  }
  add_grid(signature, input, by_axis);
  signature.result(input);
}

}  // namespace slabflow
