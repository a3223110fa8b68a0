// Which elements an interpolation reads, and how it weighs them, on either back end.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

/// How the position along one axis of the input follows from the indices of the result.
struct AxisMap {
  enum class Kind {
    whole,    ///< its own index plus `whole`
    shifted,  ///< the same plus `offset`, which lies between 0 and 1
    scaled,   ///< from its own index alone
    slanted
  };

  Kind kind;
  bool has_constant;  ///< beyond the edges; otherwise the nearest element stands there
  double centre;      ///< is added to each index before the slope applies
  double offset;
  double slopes[6];
  int64_t whole;  ///< is added after rounding, so that it changes no fraction
  int64_t length;
};

/// One call. Its arrays have an entry for each axis.
struct Resampling {
  AxisMap maps[6];
  const void* input;
  int64_t input_origin[6];
  int64_t input_strides[6];
  void* output;
  int64_t origin[6];
  int64_t strides[6];
  uint32_t extents[6];
  uint32_t patches[6];  ///< of a GPU's thread blocks
  uint64_t constant;    ///< its bits
};

SLABFLOW_INLINE constexpr int tap_count(int order) { return order + 1; }

/// The elements that one position reads along one axis. T is real unless the order is 0.
template <class T, int Order>
struct Taps {
  static constexpr int count = tap_count(Order);

  int64_t offsets[count];  ///< in the block, and at the edge for those beyond it
  bool are_outside[count];
  T fraction;

  SLABFLOW_INLINE static Taps at(const Resampling& call, int axis, AxisMap::Kind kind, int axes,
                                 const int64_t* indices) {
    const AxisMap& map = call.maps[axis];
    int64_t first = indices[axis] + map.whole;
    double fraction = map.offset;
    if (kind == AxisMap::Kind::scaled || kind == AxisMap::Kind::slanted) {
      double position = 0;
      for (int other = 0; other < axes; ++other) {
        if (kind == AxisMap::Kind::slanted || other == axis)
          position += (static_cast<double>(indices[other]) + map.centre) * map.slopes[other];
      }
      position += map.offset;
      const double below = floor(Order == 0 ? position + 0.5 : position);
      first = static_cast<int64_t>(below) + map.whole;
      fraction = position - below;
    }
    Taps taps{};
    if constexpr (Order > 0) taps.fraction = static_cast<T>(fraction);
    for (int i = 0; i < count; ++i) {
      // At a whole position, both linear taps read the same element, so that a NaN next to it does not reach the
      // result.
      const int64_t index = first - Order / 2 + (Order == 1 && fraction == 0 ? 0 : i);
      const int64_t inside = lesser(greater(index, int64_t{0}), map.length - 1);
      taps.offsets[i] = (inside - call.input_origin[axis]) * call.input_strides[axis];
      taps.are_outside[i] = map.has_constant && inside != index;
    }
    return taps;
  }
};

/// With the order 3, the values are the coefficients of cubic B-splines.
template <int Order, class T>
SLABFLOW_INLINE T interpolated(const T (&values)[tap_count(Order)], T fraction) {
  if constexpr (Order == 0) {
    return values[0];
  } else if constexpr (Order == 1) {
    return values[0] + fraction * (values[1] - values[0]);
  } else {
    // The sum is over differences from values[1], so that equal values give exactly that value.
    const T rest = 1 - fraction;
    const T sum = rest * rest * rest * (values[0] - values[1]) +
                  (1 + 3 * fraction * (1 + fraction * rest)) * (values[2] - values[1]) +
                  fraction * fraction * fraction * (values[3] - values[1]);
    return values[1] + sum * (T{1} / 6);
  }
}

}  // namespace slabflow
