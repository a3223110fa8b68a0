#include "core/base/view.hpp"

#include <cstring>

#include "slabflow/private/rows.hpp"

namespace slabflow {
namespace {

constexpr Index front_slack = 256;

}  // namespace

View View::pitched(std::byte* memory, DType dtype, const Box& box) {
  if (box.axes() == 0) return dense(memory + front_slack, dtype, box);
  const int last = box.axes() - 1;
  const Index alignment = row_alignment(box.extent(last));
  const Box padded = box.with_range(last, round_down(box.lo[last], alignment), round_up(box.hi[last], alignment));
  return dense(memory + front_slack, dtype, padded).at(box);
}

Index View::pitched_bytes(DType dtype, const Coords& shape) {
  Coords padded = shape;
  if (!shape.empty()) {
    const Index alignment = row_alignment(shape.back());
    padded[shape.size() - 1] = round_up(shape.back() + alignment - 1, alignment);
  }
  return round_up(front_slack + padded.product() * bytes_of(dtype) + SLABFLOW_READ_SLACK, 256);
}

View View::at(const Box& other) const {
  Index offset = 0;
  for (int axis = 0; axis < box.axes(); ++axis) offset += (other.lo[axis] - box.lo[axis]) * strides[axis];
  return {data + offset * bytes_of(dtype), dtype, other, strides};
}

bool View::is_dense() const {
  const Coords expected = dense_strides(box.shape());
  for (int axis = 0; axis < box.axes(); ++axis) {
    if (box.extent(axis) > 1 && strides[axis] != expected[axis]) return false;
  }
  return true;
}

}  // namespace slabflow
