// Folds on the GPU. Lane i of a slice takes its elements i, i + Lanes and so on, however the slice lies in memory.
#pragma once

#include "plugins/reduce/folds.hpp"
#include "plugins/reduce/sweep.cuh"

namespace slabflow {

struct FoldLaunch {
  Lattice across;
  Lattice within;
  FoldOptions options;
  const void* input;
  void* output;
  int32_t* failed;
};

#ifdef __CUDACC__

template <template <class> class Folder, class T, class Out, int Lanes, bool OneAxis>
__device__ __forceinline__ void fold_slices(const FoldLaunch& launch) {
  const uint32_t slice = blockIdx.x * (sweep_threads / Lanes) + threadIdx.x / Lanes;
  if (slice >= launch.across.count) return;
  const T* __restrict__ first = static_cast<const T*>(launch.input) + offset_in(launch.across, 0, slice);
  Folder<T> folder;
  do {
#pragma unroll 8
    for (uint32_t i = threadIdx.x % Lanes; i < launch.within.count; i += Lanes) {
      if constexpr (is_same<Folder<T>, PlaceFold<T>>) folder.next = i;
      folder.add(launch.options, first[OneAxis ? i * launch.within.strides[0][0] : offset_in(launch.within, 0, i)]);
    }
    using Part = decltype(folder.part);
    if constexpr (Lanes > 1)
      folder.part = merge_over_warp(folder.part, [](Part a, Part b) { return Part::merge(a, b); });
  } while (folder.next_pass(launch.options));
  if (threadIdx.x % Lanes != 0) return;
  if constexpr (requires { folder.has_failed(); }) {
    if (folder.has_failed()) *launch.failed = 1;
  }
  static_cast<Out*>(launch.output)[offset_in(launch.across, 1, slice)] = convert<Out>(folder.result(launch.options));
}

#endif

}  // namespace slabflow
