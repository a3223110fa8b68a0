#include "core/device/cpu.hpp"

#include "core/base/error.hpp"
#include "slabflow/private/rows.hpp"

namespace slabflow {

void CpuQueue::pick(const View& from, const View& to, const Picks& picks) {
  // Operand 2 counts along the picked axis, which also keeps that axis from merging with others.
  std::vector<Operand> operands(3);
  std::ranges::copy(from.strides, operands[0].strides);
  std::ranges::copy(to.strides, operands[1].strides);
  operands[0].strides[picks.axis] = 0;
  operands[2].strides[picks.axis] = 1;
  const RowWalk walk(to.box.shape().data(), to.box.axes(), std::move(operands));
  const Index stride = from.strides[picks.axis];
  with_type(to.dtype, [&](auto zero) {
    using Word = BitsOf<decltype(zero)>;
    walk.for_each_row([&](const Index* offsets) {
      const Word* source = reinterpret_cast<const Word*>(from.data) + offsets[0];
      Word* target = reinterpret_cast<Word*>(to.data) + offsets[1];
      for (Index i = 0; i < walk.row_length(); ++i) {
        target[i * walk.step(1)] = source[i * walk.step(0) + picks.positions[offsets[2] + i * walk.step(2)] * stride];
      }
    });
  });
}

void CpuQueue::launch(const slabflow_launch& launch) {
  fail("the CUDA kernel {} was launched on the CPU back end", launch.entry);
}

}  // namespace slabflow
