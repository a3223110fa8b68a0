#include "plugins/order/operations.hpp"
#include "slabflow/private/checks.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow {

int axis_of(const Request& request) {
  array_input(request);
  return request.numbers("axis").empty() ? 0 : static_cast<int>(request.integer("axis"));
}

void declare_lines(const Request& request, Signature& signature, DType result, Index granule) {
  Array array = request.input();
  InputAccess access(0, array);
  for (int axis = 0; axis < array.ndim; ++axis) access.follow(axis, axis);
  signature.access(access);
  signature.granule(axis_of(request), granule);
  if (result != array.dtype) array.real_dtype = real_type_of(result);
  array.dtype = result;
  signature.result(array);
}

Lines lines_of(int axis, const Block& from, const Block& to, const Block* start) {
  Block across = from;
  across.shape[axis] = 1;
  const std::array blocks{&from, &to, start != nullptr ? start : &from};
  const RowWalk others(across.shape, across.ndim, {operand_of(from), operand_of(to), operand_of(*blocks[2])});
  Lines lines{};
  lines.length = static_cast<uint32_t>(from.shape[axis]);
  lines.count = static_cast<uint32_t>(element_count(across.shape, across.ndim));
  lines.axes = others.axes();
  for (size_t i = 0; Lines::Side * side : {&lines.from, &lines.to, &lines.start}) {
    *side = {blocks.at(i)->data, blocks.at(i)->strides[axis], {}};
    std::copy_n(others.operands()[i++].strides, others.axes(), side->strides);
  }
  for (int other = 0; other < others.axes(); ++other)
    lines.extents[other] = static_cast<uint32_t>(others.extent(other));
  if (start == nullptr) lines.start.data = nullptr;
  return lines;
}

}  // namespace slabflow
