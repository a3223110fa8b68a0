// Resamples on a GPU. A thread finds its taps once, and slides along an axis that they do not depend on.
#pragma once

#include "plugins/resample/taps.cuh"

namespace slabflow {

struct SlideLayout {
  static constexpr int threads = 256;
  static constexpr int steps = 64;

  int axes;
  int slide_axis;     ///< or -1
  int row_axis;       ///< or -1
  int patch_columns;  ///< a thread block takes a patch of the rows and the last axis
  int warp_columns;   ///< a slanted row crosses many cache lines, so a warp may take several short ones
  bool has_constant;
  AxisMap::Kind kinds[6];
};

#ifdef __CUDACC__

template <class T, int Order, SlideLayout Layout>
class Slider {
 public:
  __device__ __forceinline__ explicit Slider(const Resampling& call) : call_(call) {
    constexpr uint32_t warp_rows = 32 / Layout.warp_columns;
    constexpr uint32_t warps_across = Layout.patch_columns / Layout.warp_columns;
    const uint32_t warp = threadIdx.x / 32;
    const uint32_t lane = threadIdx.x % 32;
    uint32_t patch = blockIdx.x;
#pragma unroll
    for (int axis = last; axis >= 0; patch /= call.patches[axis--]) {
      uint32_t index = patch % call.patches[axis];
      if (axis == slide) index *= SlideLayout::steps;
      if (axis == last)
        index = index * Layout.patch_columns + warp % warps_across * Layout.warp_columns + lane % Layout.warp_columns;
      if (axis == Layout.row_axis)
        index = index * (SlideLayout::threads / Layout.patch_columns) + warp / warps_across * warp_rows +
                lane / Layout.warp_columns;
      exists_ = exists_ && index < call.extents[axis];
      indices_[axis] = call.origin[axis] + index;
      offset_ += index * call.strides[axis];
    }
  }

  __device__ __forceinline__ void run() {
    if constexpr (slide < 0) {
      if (!exists_) return;
      find_taps<0>();
      static_cast<T*>(call_.output)[offset_] = sample<0>(0, false);
    } else {
      slide_along();
    }
  }

 private:
  using Own = Taps<T, Order>;
  static constexpr int last = Layout.axes - 1;
  static constexpr int slide = Layout.slide_axis;

  template <int Axis>
  static constexpr AxisMap::Kind kind_of = Layout.kinds[Axis];
  template <int Axis>
  static constexpr int order_of = kind_of<Axis> == AxisMap::Kind::whole ? 0 : Order;

  template <int Axis>
  __device__ __forceinline__ Own taps_at(const int64_t* indices) const {
    if constexpr (order_of<Axis> == Order) {
      return Own::at(call_, Axis, kind_of<Axis>, Layout.axes, indices);
    } else {
      const auto only = Taps<T, 0>::at(call_, Axis, kind_of<Axis>, Layout.axes, indices);
      return {{only.offsets[0]}, {only.are_outside[0]}, {}};
    }
  }

  template <int Axis>
  __device__ __forceinline__ void find_taps() {
    if constexpr (Axis != slide) taps_[Axis] = taps_at<Axis>(indices_);
    if constexpr (Axis < last) find_taps<Axis + 1>();
  }

  /// Interpolates along the axes from this one on, but for that of the slide.
  template <int Axis>
  __device__ __forceinline__ T sample(int64_t offset, bool is_outside) const {
    if constexpr (Axis > last) {
      const T value = __ldg(static_cast<const T*>(call_.input) + offset);
      return Layout.has_constant && is_outside ? bits_as<T>(static_cast<BitsOf<T>>(call_.constant)) : value;
    } else if constexpr (Axis == slide) {
      return sample<Axis + 1>(offset, is_outside);
    } else {
      T values[tap_count(order_of<Axis>)];
#pragma unroll
      for (int i = 0; i <= order_of<Axis>; ++i)
        values[i] = sample<Axis + 1>(offset + taps_[Axis].offsets[i], is_outside || taps_[Axis].are_outside[i]);
      return interpolated<order_of<Axis>>(values, taps_[Axis].fraction);
    }
  }

  __device__ __forceinline__ T plane(const Own& taps, int i) const {
    const T value = sample<0>(taps.offsets[i], false);
    return Layout.has_constant && taps.are_outside[i] ? bits_as<T>(static_cast<BitsOf<T>>(call_.constant)) : value;
  }

  __device__ __forceinline__ void slide_along() {
    constexpr int order = order_of<slide>;
    // With a shift, each step reads the planes of the one before, and one more.
    constexpr int kept = kind_of<slide> == AxisMap::Kind::shifted ? order : 0;
    constexpr int batch = Order == 3 ? 1 : 8 / (order + 1 - kept);
    __shared__ Own steps[SlideLayout::steps];
    const auto count = static_cast<int>(
        lesser<int64_t>(call_.origin[slide] + call_.extents[slide] - indices_[slide], SlideLayout::steps));
    if (threadIdx.x < SlideLayout::steps) {
      int64_t indices[Layout.axes]{};
      indices[slide] = indices_[slide] + lesser<int>(threadIdx.x, count - 1);
      steps[threadIdx.x] = taps_at<slide>(indices);
    }
    __syncthreads();
    if (!exists_) return;
    find_taps<0>();
    T* output = static_cast<T*>(call_.output) + offset_;
    T planes[order + 1];
#pragma unroll
    for (int i = 0; i < kept; ++i) planes[i + 1] = plane(steps[0], i);
#pragma unroll 1
    for (int first = 0; first < count; first += batch) {
      // All loads of a batch are under way before its first store.
      T results[batch];
#pragma unroll
      for (int step = 0; step < batch; ++step) {
#pragma unroll
        for (int i = 0; i <= order; ++i)
          planes[i] = i < kept ? planes[lesser(i + 1, order)] : plane(steps[first + step], i);
        results[step] = interpolated<order>(planes, steps[first + step].fraction);
      }
#pragma unroll
      for (int step = 0; step < batch; ++step, output += call_.strides[slide]) {
        if (first + step < count) *output = results[step];
      }
    }
  }

  const Resampling& call_;
  int64_t indices_[Layout.axes];
  int64_t offset_ = 0;
  bool exists_ = true;
  Own taps_[Layout.axes];
};

#endif

}  // namespace slabflow
