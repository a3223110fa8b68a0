#include <algorithm>

#include "plugins/refine/peaks.hpp"
#include "slabflow/private/simd.hpp"
#include "slabflow/private/unstable.hpp"

namespace slabflow {
namespace {

constexpr int32_t stretch_length = 256;

template <class T>
bool passes(const T* elements, int32_t count, double threshold) {
  bool found = false;
  vectorized([=, &found] {
    Index above = 0;
    for (int32_t i = 0; i < count; ++i) above |= static_cast<double>(elements[i]) > threshold ? 1 : 0;
    found = above != 0;
  });
  return found;
}

/// The part of the array that lies within the radius of an element of a block.
template <class T>
class PeakWindow {
 public:
  PeakWindow(const Block& block, const Point& at, const Point& radius)
      : block_(block), centre_(element_at<const T>(block, at)), steps_{block.ndim} {
    for (int axis = 0; axis < block.ndim; ++axis) {
      const Index index = index_[axis] = block.origin[axis] + at[axis];
      steps_.first[axis] = -std::min(radius[axis], index);
      steps_.end[axis] = std::min(radius[axis] + 1, block.global_shape[axis] - index);
    }
  }

  bool is_peak() const {
    bool is_earlier = true;
    return steps_.all_of([&](const Point& step) {
      const T* other = element(step);
      is_earlier = is_earlier && other != centre_;
      return !(*other > *centre_ || (is_earlier && *other == *centre_));
    });
  }

  void write(void* const* columns, Index row, double threshold) const {
    double total = 0;
    std::array<double, max_axes> moments{};
    steps_.for_each([&](const Point& step) {
      const double excess = static_cast<double>(*element(step)) - threshold;
      if (!(excess > 0)) return;
      total += excess;
      for (int axis = 0; axis < block_.ndim; ++axis) moments[axis] += excess * static_cast<double>(step[axis]);
    });
    static_cast<T*>(columns[peak_values])[row] = *centre_;
    for (int axis = 0; axis < block_.ndim; ++axis) {
      static_cast<Index*>(columns[peak_indices])[row * block_.ndim + axis] = index_[axis];
      // An infinite excess has no centroid, and the peak's own place stands for it.
      const double shift = moments[axis] / total;
      static_cast<double*>(columns[peak_positions])[row * block_.ndim + axis] =
          static_cast<double>(index_[axis]) + (is_nan(shift) ? 0 : shift);
    }
  }

 private:
  const T* element(const Point& step) const { return centre_ + offset_of(step, block_.strides, block_.ndim); }

  const Block& block_;
  const T* centre_;
  PointBox steps_;
  Point index_{};
};

template <class T>
Index find_all(const Block& block, double threshold, const Point& radius, void* const* columns) {
  const int last = block.ndim - 1;
  Index rows = 0;
  PointBox::within(block).rows().for_each([&](Point at) {
    const T* elements = element_at<const T>(block, at);
    for (Index& i = at[last]; i < block.shape[last];) {
      const Index end = std::min(i + stretch_length, block.shape[last]);
      if (!passes(elements + i, static_cast<int32_t>(end - i), threshold)) i = end;
      for (; i < end; ++i) {
        if (!(static_cast<double>(elements[i]) > threshold)) continue;
        if (const PeakWindow<T> window(block, at, radius); window.is_peak()) window.write(columns, rows++, threshold);
      }
    }
  });
  return rows;
}

}  // namespace

void FindPeaks::run_cpu(const Call& call) const {
  void* const* columns = unstable(call).columns;
  const Index rows = with_type(call.input().dtype, [&](auto zero) {
    return find_all<Stored<decltype(zero)>>(call.input(), threshold_, radius_, columns);
  });
  call->state[0] += rows;
  emit_runs(call, static_cast<const Index*>(columns[peak_indices]), rows);
}

}  // namespace slabflow
