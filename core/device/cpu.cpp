#include "core/device/cpu.hpp"

#include "core/base/error.hpp"
#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
bool holds_nan(const View& view) {
  Operand elements{reinterpret_cast<char*>(view.data), {}};
  std::ranges::copy(view.strides, elements.strides);
  const RowWalk walk(view.box.shape().data(), view.box.axes(), {elements});
  bool found = false;
  walk.for_each_row([&](const Index* offsets) {
    vectorized([&found, row = reinterpret_cast<const T*>(view.data) + offsets[0], length = walk.row_length(),
                step = walk.step(0)] {
      BitsOf<T> any = 0;
      for (Index i = 0; i < length; ++i) any |= is_nan(row[i * step]) ? ~BitsOf<T>{0} : 0;
      found = found || any != 0;
    });
  });
  return found;
}

}  // namespace

void CpuQueue::mark_nan(const View& view, Index* least, Index mark) {
  const std::atomic_ref shared(*least);
  if (mark >= shared || !(view.dtype == SLABFLOW_FLOAT32 ? holds_nan<float>(view) : holds_nan<double>(view))) return;
  for (Index known = shared; mark < known && !shared.compare_exchange_weak(known, mark);) {
  }
}

void CpuQueue::launch(const slabflow_launch& launch) {
  fail("the CUDA kernel {} was launched on the CPU back end", launch.entry);
}

}  // namespace slabflow
