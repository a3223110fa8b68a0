#include "core/base/nan.hpp"

#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
bool run_holds_nan(const T* run, Index length) {
  BitsOf<T> found = 0;
  vectorized([=, result = &found] {
    BitsOf<T> any = 0;
    for (Index i = 0; i < length; ++i) any |= is_nan(run[i]) ? ~BitsOf<T>{0} : 0;
    *result = any;
  });
  return found != 0;
}

template <class T>
bool any_row_holds_nan(const RowWalk& walk, const T* first) {
  const Index run = walk.step(0) == 1 ? walk.row_length() : 1;
  bool found = false;
  walk.for_each_row([&](const Index* offsets) {
    for (Index i = 0; i < walk.row_length() && !found; i += run)
      found = run_holds_nan(first + offsets[0] + i * walk.step(0), run);
  });
  return found;
}

}  // namespace

bool holds_nan(const View& view) {
  Operand elements{};
  std::ranges::copy(view.strides, elements.strides);
  const RowWalk walk(view.box.shape().data(), view.box.axes(), {elements});
  return view.dtype == SLABFLOW_FLOAT32 ? any_row_holds_nan(walk, reinterpret_cast<const float*>(view.data))
                                        : any_row_holds_nan(walk, reinterpret_cast<const double*>(view.data));
}

}  // namespace slabflow
