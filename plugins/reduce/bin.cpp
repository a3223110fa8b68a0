#include "plugins/reduce/bin.hpp"

#include "slabflow/private/checks.hpp"
#include "slabflow/private/text.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {

Schema Bin::schema() {
  return {.name = "bin",
          .help =
              "Shrinks an array by replacing each block of elements with its mean. Elements at the end that do not "
              "fill a block are dropped.",
          .result_help = "float32, or float64 if the input comes from float64 or from integers of 32 bits or more.",
          .pattern = SLABFLOW_DECLARED,
          .options = {{.name = "factor",
                       .kind = SLABFLOW_OPTION_INTEGER,
                       .flags = SLABFLOW_OPTION_REQUIRED | SLABFLOW_OPTION_PER_AXIS,
                       .minimum = 1,
                       .help = "The length of a block, in elements. 1 leaves an axis as it is.",
                       .neutral_text = "1"},
                      ReducedAxes::skip_nan_option()},
          .example = "{op: bin, input: volume, factor: [1, 2, 2]}"};
}

Bin::Bin(const Request& request, Signature& signature) {
  signature.keep_units();
  Array result = request.input();
  result.dtype = result.real_dtype;
  array_input(request);
  InputAccess cells(0, result);
  for (int axis = 0; axis < result.ndim; ++axis) {
    const Index factor = factors_.at(axis) = request.integer("factor", axis);
    if (result.bound[axis] > 0 && factor > result.bound[axis]) {
      throw OptionError("factor",
                        joined("a factor of ", factor, " leaves nothing of axis ", axis, ", whose length is ",
                               result.bound[axis], "; give a factor for each axis, with 1 to leave an axis as it is"));
    }
    cells.follow(axis, axis, factor, 0, factor);
    result.shape[axis] /= factor;
    result.bound[axis] /= factor;
  }
  mean_.options.skip_nan = request.flag("skip_nan");
  unstable(signature).spreads_nan = !mean_.options.skip_nan && element_count(factors_.data(), result.ndim) > 1 ? 1 : 0;
  mean_.along_rows = factors_.at(result.ndim - 1) >= 8;
  signature.access(cells);
  signature.result(result);
}

SlicedBlock Bin::slice(const Call& call) const {
  const Block& output = call.output();
  Operand corners = operand_of(call.input());
  for (int axis = 0; axis < output.ndim; ++axis) corners.strides[axis] *= factors_.at(axis);
  return {{output.shape, output.ndim, {corners, operand_of(output)}},
          {factors_.data(), output.ndim, {operand_of(call.input())}}};
}

}  // namespace slabflow
