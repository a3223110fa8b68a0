// Back-projection in square tiles, which are fixed in the coordinates of the whole slice.
#pragma once

#include "slabflow/element.hpp"

namespace tomo {

using slabflow::Complex, slabflow::int64_t, slabflow::uint32_t;

inline constexpr int tile_edge = 32;
/// This many slices share the work of finding positions.
inline constexpr int slice_group = 8;

/// One call. Its slices begin at a multiple of the tile's edge.
struct Smearing {
  const void* projections;
  int64_t angle_stride;
  int64_t row_stride;
  const Complex<double>* directions;
  double axis;
  int angles;
  int columns;  ///< of the projections
  void* slices;
  int64_t strides[2];
  int origin[2];  ///< within a slice
  int extents[3];
  int radius;  ///< also the index of the axis

  SLABFLOW_INLINE bool is_inside(int y, int x) const {
    return int64_t{y - radius} * (y - radius) + int64_t{x - radius} * (x - radius) <= int64_t{radius} * radius;
  }
  /// Tells whether any pixel of this rectangle is inside the circle.
  SLABFLOW_INLINE bool touches_circle(int top, int left, int height, int width) const {
    using slabflow::greater, slabflow::lesser;
    return is_inside(lesser(greater(radius, top), top + height - 1), lesser(greater(radius, left), left + width - 1));
  }
  /// The column of a projection that a pixel lies in.
  SLABFLOW_INLINE double position(const Complex<double>& direction, int y, int x) const {
    return axis + (x - radius) * direction.real - (y - radius) * direction.imag;
  }
};

inline constexpr int smear_threads = tile_edge * tile_edge / 4;

#ifdef __CUDACC__

/// A thread block takes one tile of a group of slices, and a thread two by two pixels of it. Those lie within four
/// columns of any projection, so the thread reads half as much shared memory as four single pixels would.
template <class T>
class TileSmearer {
 public:
  __device__ __forceinline__ explicit TileSmearer(const Smearing& call) : call_(call) {
    const uint32_t across = (call.extents[2] + tile_edge - 1) / tile_edge;
    const uint32_t down = (call.extents[1] + tile_edge - 1) / tile_edge;
    left_ = call.origin[1] + blockIdx.x % across * tile_edge;
    top_ = call.origin[0] + blockIdx.x / across % down * tile_edge;
    first_slice_ = blockIdx.x / across / down * slice_group;
    // Eight threads read together. As four by two, their columns are less than eight apart, and meet in no bank.
    const uint32_t lane = threadIdx.x % 32;
    const uint32_t warp = threadIdx.x / 32;
    x_ = 2 * (lane % 4 + lane / 16 * 4 + warp % 2 * 8);
    y_ = 2 * (lane / 4 % 4 + warp / 2 * 4);
  }

  __device__ __forceinline__ void run() {
    __shared__ View views[2][angle_group];
    __shared__ Quad windows[angle_group][quads][window];
    const int angles = call_.touches_circle(top_, left_, tile_edge, tile_edge) ? call_.angles : 0;
    if (threadIdx.x < angle_group) views[0][threadIdx.x] = view_of(threadIdx.x);
    for (int first = 0, turn = 0; first < angles; first += angle_group, turn ^= 1) {
      __syncthreads();
      if (threadIdx.x < angle_group) views[turn ^ 1][threadIdx.x] = view_of(first + angle_group + threadIdx.x);
#pragma unroll
      for (uint32_t done = 0; done < angle_group * quads * window; done += smear_threads) {
        const uint32_t i = done + threadIdx.x;
        const uint32_t angle = i / (quads * window);
        windows[angle][i / window % quads][i % window] =
            load(first + angle, i / window % quads, views[turn][angle].first_column + i % window);
      }
      __syncthreads();
#pragma unroll 2
      for (int angle = 0; angle < angle_group; ++angle) add(views[turn][angle], windows[angle]);
    }
    store();
  }

 private:
  static constexpr int angle_group = 64 / sizeof(T);
  /// The columns that a tile can reach.
  static constexpr int window = 48;
  static constexpr int quad = 4;
  static constexpr int quads = slice_group / quad;

  struct alignas(16) Quad {
    T of[quad];
  };
  /// One projection as a tile sees it. Positions count from `first_column`.
  struct alignas(16) View {
    T corner;  ///< the least position of the first two by two pixels
    T along_x;
    T along_y;
    int first_column;
  };

  static __device__ __forceinline__ T below_zero(T x) { return x < 0 ? x : 0; }

  __device__ __forceinline__ View view_of(int angle) const {
    const Complex<double> direction = call_.directions[slabflow::lesser(angle, call_.angles - 1)];
    const double backwards = fmin(direction.real, 0.0) + fmin(-direction.imag, 0.0);
    const double corner = call_.position(direction, top_, left_);
    // Rounding must not take a position below the window.
    const double first = floor(corner + (tile_edge - 1) * backwards - 0x1p-10);
    return {static_cast<T>(corner + backwards - first), static_cast<T>(direction.real), static_cast<T>(-direction.imag),
            static_cast<int>(first)};
  }

  __device__ __forceinline__ Quad load(int angle, int number, int column) const {
    Quad values{};
    if (angle >= call_.angles || column < 0 || column >= call_.columns) return values;
    const T* first = static_cast<const T*>(call_.projections) + angle * call_.angle_stride + column;
#pragma unroll
    for (int i = 0; i < quad; ++i)
      values.of[i] =
          __ldg(first + slabflow::lesser(first_slice_ + number * quad + i, call_.extents[0] - 1) * call_.row_stride);
    return values;
  }

  static __device__ __forceinline__ T saturated(T x) {
    if constexpr (sizeof(T) == 4) return __saturatef(x);
    return fmin(fmax(x, T{0}), T{1});
  }

  __device__ __forceinline__ void add(const View view, const Quad (&columns)[quads][window]) {
    using slabflow::multiply_add;
    const T least =
        multiply_add(view.along_x, static_cast<T>(x_), multiply_add(view.along_y, static_cast<T>(y_), view.corner));
    const int column = static_cast<int>(least);
    const T first = least - column - below_zero(view.along_x) - below_zero(view.along_y);
    // The line through four columns is the first of them plus a share of each difference.
    T shares[4][3];
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
      const T row = pixel / 2 == 0 ? first : first + view.along_y;
      const T position = pixel % 2 == 0 ? row : row + view.along_x;
#pragma unroll
      for (int i = 0; i < 3; ++i) shares[pixel][i] = saturated(position - i);
    }
#pragma unroll
    for (int number = 0; number < quads; ++number) {
      Quad read[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) read[i] = columns[number][column + i];
#pragma unroll
      for (int slice = 0; slice < quad; ++slice) {
        common_[number * quad + slice] += read[0].of[slice];
#pragma unroll
        for (int i = 0; i < 3; ++i) {
          const T difference = read[i + 1].of[slice] - read[i].of[slice];
#pragma unroll
          for (int pixel = 0; pixel < 4; ++pixel) {
            T& sum = sums_[pixel][number * quad + slice];
            sum = multiply_add(shares[pixel][i], difference, sum);
          }
        }
      }
    }
  }

  __device__ __forceinline__ void store() const {
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
      const int y = top_ + y_ + pixel / 2;
      const int x = left_ + x_ + pixel % 2;
      if (y - call_.origin[0] >= call_.extents[1] || x - call_.origin[1] >= call_.extents[2]) continue;
      T* first = static_cast<T*>(call_.slices) + (y - call_.origin[0]) * call_.strides[1] + (x - call_.origin[1]);
#pragma unroll
      for (int slice = 0; slice < slice_group; ++slice) {
        if (first_slice_ + slice < call_.extents[0])
          first[(first_slice_ + slice) * call_.strides[0]] =
              call_.is_inside(y, x) ? common_[slice] + sums_[pixel][slice] : 0;
      }
    }
  }

  const Smearing& call_;
  int top_;
  int left_;
  int first_slice_;
  int y_;
  int x_;
  T common_[slice_group]{};
  T sums_[4][slice_group]{};
};

#endif

}  // namespace tomo
