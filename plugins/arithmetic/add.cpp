#include "plugins/arithmetic/add.hpp"

#include "slabflow/private/promotion.hpp"

namespace slabflow {
namespace {

NumberType type_of(const Array& input) {
  return input.ndim == 0 ? NumberType::of_scalar(input.dtype) : NumberType{input.dtype, input.real_dtype};
}

}  // namespace

Schema Add::schema() {
  return {.name = "add",
          .help = "Adds arrays, which broadcast as in NumPy.",
          .result_help = "The same values and type as the formula a + b + ... gives.",
          .pattern = SLABFLOW_POINTWISE,
          .min_inputs = 2,
          .max_inputs = 64,
          .example = "{op: add, input: [volume, projections]}"};
}

Add::Add(const Request& request, Signature& signature) {
  NumberType sum = type_of(request.input(0));
  for (int i = 1; i < request.input_count(); ++i) {
    sum = type_of_sum(sum, type_of(request.input(i)));
    partial_types_.push_back(sum.dtype);
  }
  Array result = array_of(sum.dtype);
  result.real_dtype = sum.real.value_or(SLABFLOW_FLOAT64);
  signature.result(result);
}

RowWalk Add::walk(const Call& call) {
  std::vector<Operand> operands{operand_of(call.output())};
  for (int i = 0; i < call.input_count(); ++i) operands.push_back(operand_of(call.input(i)));
  return {call.output().shape, call.output().ndim, std::move(operands)};
}

}  // namespace slabflow

const slabflow_plugin* slabflow_plugin_entry() {
  return slabflow::make_plugin<slabflow::Add>("arithmetic", "Arithmetic");
}
