// concatenate and stack.
#include "plugins/shape/operations.hpp"
#include "slabflow/private/promotion.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {
namespace {

constexpr int most_inputs = 1024;
constexpr const char* joined_type = "The common type of the inputs, which is the one that where() gives in a formula.";

/// The first input, with the widest real type of all. Their lengths must agree, except along `free_axis`.
Array common_form(const Request& request, Signature& signature, int free_axis) {
  signature.keep_units();
  signature->joins_types = 1;
  Array form = request.input();
  for (int i = 0; i < request.input_count(); ++i) {
    const Array& input = request.input(i);
    if (input.ndim != form.ndim)
      throw std::invalid_argument(joined("input ", i + 1, " has ", input.ndim, " axes, but the first has ", form.ndim));
    for (int axis = 0; axis < form.ndim; ++axis) {
      if (axis == free_axis || ((input.open_axes ^ form.open_axes) >> axis & 1) != 0) {
        require_known_length(input, axis);
        require_known_length(form, axis);
      }
      if (axis == free_axis || (input.shape[axis] == form.shape[axis] && input.bound[axis] == form.bound[axis]))
        continue;
      throw std::invalid_argument(joined("axis ", axis, " of input ", i + 1, " has the length ", input.shape[axis],
                                         ", but in the first input it has the length ", form.shape[axis]));
    }
    form.real_dtype = *widest_real(form.real_dtype, input.real_dtype);
  }
  return form;
}

}  // namespace

Schema Concatenate::schema() {
  return {.name = "concatenate",
          .help = "Joins arrays end to end along an existing axis.",
          .result_help = joined_type,
          .pattern = SLABFLOW_DECLARED,
          .max_inputs = most_inputs,
          .options = {{.name = "axis",
                       .kind = SLABFLOW_OPTION_AXIS,
                       .default_text = "0",
                       .help = "The axis to join along. The inputs must have the same lengths along all other axes."}},
          .complex_use = SLABFLOW_TAKES_COMPLEX,
          .example = "{op: concatenate, input: [volume, projections], axis: 2}"};
}

Concatenate::Concatenate(const Request& request, Signature& signature) {
  const auto joint = static_cast<int>(request.integer("axis"));
  Array result = common_form(request, signature, joint);
  Index length = 0;
  for (int i = 0; i < request.input_count(); ++i) {
    const Array& input = request.input(i);
    InputAccess piece(i, input);
    for (int axis = 0; axis < input.ndim; ++axis) piece.follow(axis, axis, 1, axis == joint ? -length : 0);
    add(signature, piece.limit(joint, length, length + input.shape[joint]));
    length += input.shape[joint];
    if (length > Index{1} << 56) throw std::invalid_argument("the result has more than 2^56 elements");
  }
  result.shape[joint] = result.bound[joint] = length;
  signature.result(result);
}

Schema Stack::schema() {
  return {.name = "stack",
          .help = "Joins arrays of one shape, or scalars, along a new axis.",
          .result_help = joined_type,
          .pattern = SLABFLOW_DECLARED,
          .max_inputs = most_inputs,
          .options = {{.name = "axis",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .default_text = "0",
                       .help = "The position of the new axis in the result: 0 is the first, and -1 the last."}},
          .complex_use = SLABFLOW_TAKES_COMPLEX,
          .example = "{op: stack, input: [volume, projections], axis: 1}"};
}

Stack::Stack(const Request& request, Signature& signature) {
  const Array form = common_form(request, signature, -1);
  Array result = form;
  if (++result.ndim > max_axes)
    throw std::invalid_argument(joined("the result would have more than ", max_axes, " axes"));
  const Index asked = request.integer("axis");
  if (asked < -result.ndim || asked >= result.ndim)
    throw OptionError("axis",
                      joined("there is no axis ", asked, ": the axes of the result are 0 to ", result.ndim - 1));
  const auto added = static_cast<int>(asked < 0 ? asked + result.ndim : asked);
  const auto place_of = [&](int axis) { return axis < added ? axis : axis + 1; };
  result.shape[added] = result.bound[added] = request.input_count();
  for (int axis = 0; axis < form.ndim; ++axis) {
    result.shape[place_of(axis)] = form.shape[axis];
    result.bound[place_of(axis)] = form.bound[axis];
  }
  for (int i = 0; i < request.input_count(); ++i) {
    InputAccess piece(i, form);
    for (int axis = 0; axis < form.ndim; ++axis) piece.follow(axis, place_of(axis));
    add(signature, piece.limit(added, i, i + 1));
  }
  signature.result(result);
}

}  // namespace slabflow
