// What makes an element a peak, and its row of the table, on the GPU.
#pragma once

#include "plugins/refine/tile.hpp"

namespace slabflow {

/// The results of find_peaks, in their order.
enum PeakResult { peak_indices, peak_values, peak_positions, peak_count };

struct PeakSearch {
  Tile input;  ///< readable for `radius` beyond itself, as far as the array goes
  double threshold;
  Triple radius;
  int64_t* indices;
  void* values;
  double* positions;

  /// Calls body(step) for each element of the window in C order, while it returns true. Says whether it always did.
  template <class Body>
  SLABFLOW_INLINE bool all_in_window(Triple at, Body body) const {
    Triple first{};
    Triple last{};
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t index = input.origin[axis] + at.at[axis];
      first.at[axis] = -static_cast<int32_t>(lesser<int64_t>(radius.at[axis], index));
      last.at[axis] = static_cast<int32_t>(lesser<int64_t>(radius.at[axis], input.global_shape[axis] - 1 - index));
    }
    for (int32_t z = first.at[0]; z <= last.at[0]; ++z) {
      for (int32_t y = first.at[1]; y <= last.at[1]; ++y) {
        for (int32_t x = first.at[2]; x <= last.at[2]; ++x) {
          if (!body(Triple{{z, y, x}})) return false;
        }
      }
    }
    return true;
  }

  template <class T>
  SLABFLOW_INLINE bool is_peak(Triple at) const {
    const T* centre = static_cast<const T*>(input.data) + input.offset_of(at);
    const T value = *centre;
    if (!(static_cast<double>(value) > threshold)) return false;
    bool earlier = true;
    return all_in_window(at, [&](Triple step) {
      earlier = earlier && (step.at[0] | step.at[1] | step.at[2]) != 0;
      const T other = centre[input.offset_of(step)];
      return !(other > value || (earlier && other == value));
    });
  }

  template <class T>
  SLABFLOW_INLINE void write(int64_t row, Triple at) const {
    const T* centre = static_cast<const T*>(input.data) + input.offset_of(at);
    double total = 0;
    double moments[3]{};
    all_in_window(at, [&](Triple step) {
      const double excess = static_cast<double>(centre[input.offset_of(step)]) - threshold;
      if (!(excess > 0)) return true;
      total += excess;
      for (int axis = 0; axis < 3; ++axis) moments[axis] += excess * step.at[axis];
      return true;
    });
    static_cast<T*>(values)[row] = *centre;
    for (int axis = 0; axis < 3; ++axis) {
      const int own = axis + input.axes - 3;
      if (own < 0) continue;
      const int64_t index = indices[row * input.axes + own] = input.origin[axis] + at.at[axis];
      // An infinite excess has no centroid, and the peak's own place stands for it.
      const double shift = moments[axis] / total;
      positions[row * input.axes + own] = static_cast<double>(index) + (is_nan(shift) ? 0 : shift);
    }
  }
};

}  // namespace slabflow
