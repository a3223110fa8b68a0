#include "plugins/order/operations.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow {

AlongLines::AlongLines(const Request& request, Signature& signature, DType result) {
  Array array = request.input();
  if (array.ndim == 0) throw std::invalid_argument("its input is a scalar, which has no axis");
  axis_ = request.numbers("axis").empty() ? 0 : static_cast<int>(request.integer("axis"));
  InputAccess access(0, array);
  for (int axis = 0; axis < array.ndim; ++axis) access.follow(axis, axis);
  signature.access(access.whole_line(axis_, array.bound[axis_]));
  if (result != array.dtype) array.real_dtype = real_type_of(result);
  array.dtype = result;
  signature.result(array);
}

Lines AlongLines::lines_of(const Call& call) const {
  const Block& input = call.input();
  Block output = call.output();
  if (output.shape[axis_] != input.shape[axis_]) throw std::logic_error("a block holds only a part of each line");
  Lines lines{{input.data, input.strides[axis_], {}}, {output.data, output.strides[axis_], {}}, {}, 0, 0, 0};
  lines.length = static_cast<uint32_t>(std::exchange(output.shape[axis_], 1));
  const RowWalk others(output.shape, output.ndim, {operand_of(input), operand_of(output)});
  lines.count = static_cast<uint32_t>(element_count(output.shape, output.ndim));
  lines.axes = others.axes();
  for (int axis = 0; axis < others.axes(); ++axis) {
    lines.extents[axis] = static_cast<uint32_t>(others.extent(axis));
    lines.from.strides[axis] = others.operands()[0].strides[axis];
    lines.to.strides[axis] = others.operands()[1].strides[axis];
  }
  return lines;
}

}  // namespace slabflow
