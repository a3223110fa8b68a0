#include "plugins/filter/buffers.hpp"

namespace slabflow {
namespace {

constexpr Index slack_bytes = 2 * Index{SLABFLOW_READ_SLACK};

}  // namespace

Index offset_in(const Block& block, const Offset& offset) {
  Index sum = 0;
  for (int axis = 0; axis < block.ndim; ++axis) sum += offset.at(axis) * block.strides[axis];
  return sum;
}

Block grown(const Block& block, const Reach& reach) {
  Block box = block;
  for (int axis = 0; axis < block.ndim; ++axis) {
    box.origin[axis] -= reach.before.at(axis);
    box.shape[axis] += reach.size(axis) - 1;
  }
  return at_box_of(block, box);
}

Block at_box_of(const Block& block, const Block& other) {
  Block moved = block;
  Index distance = 0;
  for (int axis = 0; axis < block.ndim; ++axis) {
    distance += (other.origin[axis] - block.origin[axis]) * block.strides[axis];
    moved.origin[axis] = other.origin[axis];
    moved.shape[axis] = other.shape[axis];
  }
  moved.data = static_cast<std::byte*>(block.data) + distance * bytes_of(block.dtype);
  return moved;
}

Index Workspace::bytes_for(const Index* shape, int ndim, const Reach& reach, DType dtype) {
  Index bytes = bytes_of(dtype);
  for (int axis = 0; axis < ndim; ++axis) {
    const Index length = shape[axis] + reach.size(axis) - 1;
    const Index alignment = axis + 1 == ndim ? row_alignment(length) : 1;
    bytes *= round_up(length + alignment - 1, alignment);
  }
  return bytes_for(bytes + 2 * slack_bytes);
}

Block Workspace::take(const Block& block, DType dtype) {
  const int last = block.ndim - 1;
  const Index alignment = row_alignment(block.shape[last]);
  const Index lead = block.origin[last] - round_down(block.origin[last], alignment);
  Block buffer = block;
  buffer.dtype = dtype;
  buffer.data = static_cast<std::byte*>(take(bytes_for(block.shape, block.ndim, {}, dtype))) + slack_bytes +
                lead * bytes_of(dtype);
  Index stride = 1;
  for (int axis = last; axis >= 0; --axis) {
    buffer.strides[axis] = stride;
    stride *= axis == last ? round_up(lead + block.shape[last], alignment) : block.shape[axis];
  }
  return buffer;
}

Block as_real(const Block& input, const Reach& reach, DType real, Workspace& workspace) {
  if (input.dtype == real) return input;
  const Block source = grown(input, reach);
  const Block copy = workspace.take(source, real);
  with_real_type(real, [&](auto real_zero) {
    with_type(input.dtype, [&](auto zero) {
      using Real = decltype(real_zero);
      using T = Stored<decltype(zero)>;
      for_each_row<Real, T>(copy, source, [](Real* to, const T* from, Index length) { std::copy_n(from, length, to); });
    });
  });
  return at_box_of(copy, input);
}

}  // namespace slabflow
