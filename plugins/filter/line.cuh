// A long pass along one axis, with a tap at every place. A thread makes a run of neighbouring results along that axis,
// so that each element which it loads serves all of them.
#pragma once

#include "plugins/filter/window.cuh"

namespace slabflow {

inline constexpr int warps_along_rows = 2;

#ifdef __CUDACC__

/// Computes `Run` neighbouring results. It calls `next()` for each of the `Run + Taps - 1` elements that they read.
template <Join How, int Taps, int Run, class Sum, class Next>
__device__ __forceinline__ Values<Sum, Run> join_run(const Sum* weights, Next next) {
  Values<Sum, Run> sums;
  if constexpr (How == Join::least || How == Join::greatest) {
    // Each window consists of a suffix of the first `Run` elements, the elements that all windows share, and a prefix
    // of the last elements.
    static_assert(Taps >= Run);
#pragma unroll
    for (Sum& sum : sums.at) sum = next();
    Sum shared = sums.at[Run - 1];
#pragma unroll
    for (int i = Run - 2; i >= 0; --i) sums.at[i] = pick<How>(sums.at[i], sums.at[i + 1]);
#pragma unroll 16
    for (int tap = Run; tap < Taps; ++tap) shared = pick<How>(shared, next());
#pragma unroll
    for (int i = 0; i < Run; ++i) {
      if (i > 0) shared = pick<How>(shared, next());
      sums.at[i] = pick<How>(sums.at[i], shared);
    }
  } else {
    // The window is a ring, so after `Run` taps each element is again in the register that the code expects.
    Sum window[Run];
#pragma unroll
    for (int i = 0; i < Run; ++i) {
      sums.at[i] = static_cast<Sum>(-0.0);
      if (i + 1 < Run) window[i] = next();
    }
    const auto take_taps = [&]<int Count>() {
#pragma unroll
      for (int tap = 0; tap < Count; ++tap) {
        const Sum weight = How == Join::weigh ? __ldg(weights + tap) : Sum{1};
        window[(tap + Run - 1) % Run] = next();
#pragma unroll
        for (int i = 0; i < Run; ++i) sums.at[i] = join<How>(sums.at[i], window[(tap + i) % Run], weight);
      }
      weights += Count;
    };
#pragma unroll 1
    for (int ring = 0; ring < Taps / Run; ++ring) take_taps.template operator()<Run>();
    take_taps.template operator()<Taps % Run>();
  }
  return sums;
}

/// The grid's input begins at the first tap. Along `Axis` the block has at least `Run` elements.
template <Join How, Ending End, int Axes, int Axis, int Taps, int Run, class In, class Sum, class Out>
__device__ __forceinline__ void join_across_rows(const WindowGrid& grid, const Sum* weights, Sum divisor) {
  Site<Axes, 1> site(grid);
  if (!site.active) return;
  // The last run overlaps the one before, and writes the same values there.
  site.position[Axis] = min(site.position[Axis], grid.extents[Axis] - Run);
  const In* in = site.template in<In>(grid.input);
  const auto sums = join_run<How, Taps, Run>(weights, [&] {
    const In element = load_columns<false, 1>(in).at[0];
    in += grid.input.strides[Axis];
    return read_as<Reading::whole, Sum>(element);
  });
  Out* out = site.template in<Out>(grid.output);
#pragma unroll
  for (int i = 0; i < Run; ++i)
    out[i * grid.output.strides[Axis]] = static_cast<Out>(end_chain<End, Sum>(sums.at[i], 0, divisor));
}

/// A warp brings its stretch of a row through shared memory. `Run` is odd, so that lanes use different banks.
template <Join How, Ending End, int Axes, int Axis, int Taps, int Run, class In, class Sum, class Out>
__device__ __forceinline__ void join_along_rows(const WindowGrid& grid, const Sum* weights, Sum divisor) {
  constexpr int loads = Run + (Taps + 30) / 32;
  __shared__ Sum stretches[warps_along_rows][32 * loads];
  Sum* stretch = stretches[threadIdx.y];
  const int lane = threadIdx.x;
  Site<Axes, Run> site(grid);
  if (!__any_sync(all_lanes, site.active)) return;
  site.position[Axis] -= lane * (Run - 1);
  const int left = site.left(grid, Axis);
  const In* in = site.template in<In>(grid.input);
#pragma unroll 20
  for (int i = 0; i < loads; ++i)
    stretch[32 * i + lane] =
        32 * i < left + Taps - 1 ? read_as<Reading::whole, Sum>(load_columns<false, 1>(in + 32 * i).at[0]) : Sum{0};
  __syncwarp();
  const Sum* own = stretch + lane * Run;
  const auto sums = join_run<How, Taps, Run>(weights, [&] { return *own++; });
  __syncwarp();
#pragma unroll
  for (int i = 0; i < Run; ++i) stretch[lane * Run + i] = end_chain<End, Sum>(sums.at[i], 0, divisor);
  __syncwarp();
  Out* out = site.template in<Out>(grid.output);
#pragma unroll
  for (int i = 0; i < Run; ++i) {
    if (32 * i < left) out[32 * i] = static_cast<Out>(stretch[32 * i + lane]);
  }
}

#endif

}  // namespace slabflow
