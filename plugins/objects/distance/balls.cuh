// The kernels of local_thickness on the GPU, which find the ridge of a distance transform and paint its balls. A
// "square" is a squared distance, which here counts elements and is an int32.
#pragma once

#include "plugins/objects/steps.cuh"

namespace slabflow {

struct RidgeSearch {
  /// Balls with greater squares are tested by a coarser rule, which leaves more of them.
  static constexpr int most_tabled = 1 << 16;

  Operand from;
  Operand to;
  uint32_t extents[6];
  uint32_t count;
  int32_t* greatest;
  /// For each square below `tabled` and each number of axes from 1 on, the greatest square in its ball as seen from one
  /// step along so many axes.
  int32_t* farthest;
  int32_t tabled;
};

struct BallPainting {
  Operand ridge;
  uint32_t extents[6];  ///< of the block
  uint32_t count;
  int32_t origin[6];
  Operand squares;  ///< of the whole array
  int32_t shape[6];
};

#ifdef __CUDACC__

/// The greatest whole number whose square is below this one, which is positive.
__device__ __forceinline__ int reach_below(int square) {
  const int root = static_cast<int>(sqrtf(static_cast<float>(square)));
  return int64_t{root} * root >= square ? root - 1 : (int64_t{root + 1} * (root + 1) < square ? root + 1 : root);
}

template <int Axes>
__device__ void find_greatest_square(const RidgeSearch& search) {
  if (thread_number() >= search.count) return;
  const auto place = Place<Axes>::of_element(static_cast<uint32_t>(thread_number()), search.extents);
  const int32_t square = place.template in<int32_t>(search.from);
  if (square != highest<int32_t> && square > *search.greatest) atomicMax(search.greatest, square);
}

/// Visits those offsets in a ball whose components do not grow from axis to axis. By symmetry, the farthest element is
/// among them.
template <int Axes, int Axis>
__device__ __forceinline__ void find_farthest(int square, int used, int most, int (&sums)[Axes],
                                              int (&farthest)[Axes]) {
  const int reach = min(reach_below(square - used), most);
  for (int offset = Axis + 1 == Axes ? reach : 0; offset <= reach; ++offset) {
    sums[Axis] = offset + (Axis > 0 ? sums[Axis > 0 ? Axis - 1 : 0] : 0);
    if constexpr (Axis + 1 < Axes) {
      find_farthest<Axes, Axis + 1>(square, used + offset * offset, offset, sums, farthest);
    } else {
      for (int i = 0; i < Axes; ++i) farthest[i] = max(farthest[i], used + offset * offset + 2 * sums[i] + i + 1);
    }
  }
}

template <int Axes>
__device__ void table_farthest(const RidgeSearch& search) {
  const auto square = static_cast<int>(thread_number());
  if (square == 0 || square >= search.tabled) return;
  int sums[Axes]{};
  int farthest[Axes]{};
  find_farthest<Axes, 0>(square, 0, square, sums, farthest);
  for (int i = 0; i < Axes; ++i) search.farthest[square * Axes + i] = farthest[i];
}

template <const auto& Around>
__device__ void mark_ridge(const RidgeSearch& search) {
  constexpr int axes = Around.axes;
  if (thread_number() >= search.count) return;
  const auto place = Place<axes>::of_element(static_cast<uint32_t>(thread_number()), search.extents);
  int32_t square = place.template in<int32_t>(search.from);
  if (square != 0 && square != highest<int32_t>) {
    int64_t farthest[axes];
    for (int i = 0; i < axes; ++i) {
      farthest[i] = square < search.tabled ? max(search.farthest[square * axes + i], square)
                                           : square + i + static_cast<int64_t>(2 * sqrt((i + 1.0) * square));
    }
    bool is_held = false;
#pragma unroll 26
    for (int n = 0; n < Around.count; ++n) {
      int moved = 0;
      for (int axis = 0; axis < axes; ++axis) moved += Around.of[n][axis] != 0 ? 1 : 0;
      is_held |= place.moved(Around.of[n]).template in<int32_t>(search.from) > farthest[moved - 1];
    }
    square = is_held ? -1 : square;
  }
  place.template in<int32_t>(search.to) = square;
}

/// A warp paints the balls of its elements one by one, and its lanes share the rows of each.
template <int Axes>
__device__ void paint_balls(const BallPainting& painting) {
  constexpr int last = Axes - 1;
  const int lane = threadIdx.x % 32;
  auto own = Place<Axes>::of_element(static_cast<uint32_t>(thread_number()), painting.extents);
  const int32_t own_square = thread_number() < painting.count ? own.template in<int32_t>(painting.ridge) : 0;
  for (int axis = 0; axis < Axes; ++axis) own.at[axis] += painting.origin[axis];
  if (own_square == highest<int32_t>) own.template in<int32_t>(painting.squares) = own_square;
  for (uint32_t balls = __ballot_sync(all_lanes, own_square > 0 && own_square != highest<int32_t>); balls != 0;
       balls &= balls - 1) {
    const int square = __shfl_sync(all_lanes, own_square, __ffs(balls) - 1);
    const int reach = reach_below(square);
    Place<Axes> centre;
    uint32_t edges[Axes];
    uint32_t rows = 1;
    for (int axis = 0; axis < Axes; ++axis) {
      centre.at[axis] = __shfl_sync(all_lanes, own.at[axis], __ffs(balls) - 1);
      edges[axis] = min(centre.at[axis] + reach + 1, painting.shape[axis]) - max(centre.at[axis] - reach, 0);
      rows *= axis < last ? edges[axis] : 1;
    }
    // The rows of a small ball take only eight lanes each, which still fill a 32-byte sector of memory.
    const int team = reach < 16 ? 8 : 32;
    for (uint32_t row = lane / team; row < rows; row += 32 / team) {
      Place<Axes> place = Place<Axes>::of_row(row, edges);
      int left = square;
      for (int axis = 0; axis < last && left > 0; ++axis) {
        place.at[axis] += max(centre.at[axis] - reach, 0);
        left -= (place.at[axis] - centre.at[axis]) * (place.at[axis] - centre.at[axis]);
      }
      if (left <= 0) continue;
      int32_t* squares = &place.template in<int32_t>(painting.squares);
      const int half = reach_below(left);
      const int end = min(centre.at[last] + half + 1, painting.shape[last]);
      for (int i = max(centre.at[last] - half, 0) + lane % team; i < end; i += team) {
        if (squares[i] < square) atomicMax(squares + i, square);
      }
    }
  }
}

#endif

}  // namespace slabflow
