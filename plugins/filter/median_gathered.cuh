// Medians of windows of any shape on the GPU. Each is found by bisecting its range, which needs no copy of its window.
#pragma once

#include "slabflow/private/bits.cuh"

namespace slabflow {

struct GatheredMedians {
  Operand output;
  Operand input;
  uint32_t extents[6];
  int axes;
  uint32_t count;
  const int64_t* window;  ///< offsets in the input
  int taps;
  bool skips_nan;
  bool only_nan;
};

#ifdef __CUDACC__

template <class T>
__device__ void select_medians(const GatheredMedians& medians) {
  using Key = OrderKey<T>;
  if (thread_number() >= medians.count) return;
  T* to = reinterpret_cast<T*>(medians.output.data);
  const T* from = reinterpret_cast<const T*>(medians.input.data);
  auto element = static_cast<uint32_t>(thread_number());
  for (int axis = medians.axes - 1; axis >= 0; element /= medians.extents[axis--]) {
    to += element % medians.extents[axis] * medians.output.strides[axis];
    from += element % medians.extents[axis] * medians.input.strides[axis];
  }
  if (medians.only_nan && !is_nan(*to)) return;
  const auto for_each_key = [&](auto body) {
#pragma unroll 4
    for (int i = 0; i < medians.taps; ++i) {
      const T x = from[medians.window[i]];
      if (!is_nan(x)) body(order_key(x));
    }
  };
  int numbers = 0;
  Key low = highest<Key>;
  Key high = lowest<Key>;
  for_each_key([&](Key key) {
    ++numbers;
    low = min(low, key);
    high = max(high, key);
  });
  if (numbers == 0 || (numbers < medians.taps && !medians.skips_nan)) {
    *to = convert<T>(quiet_nan<double>());
    return;
  }
  // The median lies from `low` to `high`, which are always keys of the window.
  while (low < high) {
    const Key middle = (low & high) + ((low ^ high) >> 1);
    int below = 0;
    Key greatest_below = low;
    Key least_above = high;
    for_each_key([&](Key key) {
      below += key <= middle ? 1 : 0;
      greatest_below = key <= middle ? max(greatest_below, key) : greatest_below;
      least_above = key <= middle ? least_above : min(least_above, key);
    });
    if (below > numbers / 2) {
      high = greatest_below;
    } else {
      low = least_above;
    }
  }
  *to = from_order_key<T>(low);
}

#endif

}  // namespace slabflow
