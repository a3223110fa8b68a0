// Histograms on the GPU, of values and of digits.
#pragma once

#include "plugins/reduce/binning.hpp"
#include "plugins/reduce/ranking.hpp"
#include "plugins/reduce/sweep.cuh"

namespace slabflow {

/// Calls classify(element, count) for every element, where count(bin) adds one to `counts`. A thread block first counts
/// in `Copies` interleaved histograms in shared memory, so that the lanes of a warp seldom meet in a bank.
/// With no copies it counts in global memory.
template <class Read, int Copies, class Classify>
__device__ __forceinline__ void count_bins(const Sweep& sweep, int bins, int64_t* counts, Classify classify) {
  extern __shared__ uint32_t shared_counts[];
  for (int i = threadIdx.x; i < bins * Copies; i += blockDim.x) shared_counts[i] = 0;
  __syncthreads();
  uint32_t* own = shared_counts + threadIdx.x % (Copies == 0 ? 1 : Copies);
  const auto count = [=](int bin) {
    if constexpr (Copies == 0) {
      add_atomically(counts + bin, 1);
    } else {
      atomicAdd(own + bin * Copies, 1);
    }
  };
  const Read input(sweep, 0);
  for (uint32_t step = 0; step < sweep.steps; ++step) classify(input.load(step), count);
  if constexpr (Copies > 0) {
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
      uint32_t total = 0;
      for (int copy = 0; copy < Copies; ++copy) total += shared_counts[bin * Copies + (copy + bin) % Copies];
      if (total != 0) add_atomically(counts + bin, total);
    }
  }
}

static __device__ __noinline__ int locate_slowly(const Binning& binning, double x) { return binning.locate(x); }

template <class Read, int Copies>
__device__ __forceinline__ void count_values(const Sweep& sweep, const Binning& binning) {
  count_bins<Read, Copies>(sweep, binning.bins, sweep.state, [&](const auto batch, auto count) {
    int bins[batch.size];
    bool sure = true;
#pragma unroll
    for (int i = 0; i < batch.size; ++i) sure &= binning.estimate(batch.at[i], bins[i]);
    if (!sure || batch.valid != batch.all) {
#pragma unroll
      for (int i = 0; i < batch.size; ++i) {
        if (!binning.estimate(batch.at[i], bins[i])) bins[i] = locate_slowly(binning, static_cast<double>(batch.at[i]));
        if (!batch.holds(i)) bins[i] = -1;
      }
    }
#pragma unroll
    for (const int bin : bins) {
      if (binning.holds(bin)) count(bin);
    }
  });
}

template <class Read>
__device__ __forceinline__ void find_finite_range(const Sweep& sweep) {
  const Read input(sweep, 0);
  FiniteRange<typename Read::Type> range{};
  for (uint32_t step = 0; step < sweep.steps; ++step) {
    const auto batch = input.load(step);
#pragma unroll
    for (int i = 0; i < batch.size; ++i) {
      if (batch.holds(i)) range.include(batch.at[i]);
    }
  }
  using Range = decltype(range);
  range = merge_over_block(range, [](Range a, Range b) {
    return Range{{greater(a.claims[0], b.claims[0]), greater(a.claims[1], b.claims[1])}};
  });
  for (int i = 0; threadIdx.x == 0 && i < 2; ++i)
    atomicMax(reinterpret_cast<uint64_t*>(sweep.state) + i, uint64_t{range.claims[i]});
}

template <class Read>
__device__ __forceinline__ void count_digits(const Sweep& sweep, DigitRound round, int slice_words,
                                             const RankSearch* searches) {
  using Key = RankKey<typename Read::Type>;
  const int64_t place = place_of_slice(sweep);
  const auto lower = static_cast<Key>(searches[place].prefixes[0]);
  const auto upper = static_cast<Key>(searches[place].prefixes[1]);
  count_bins<Read, 1>(sweep, slice_words, sweep.state + place * slice_words, [&](const auto batch, auto count) {
#pragma unroll
    for (int i = 0; i < batch.size; ++i) {
      if (batch.holds(i)) round.classify(batch.at[i], lower, upper, count);
    }
  });
}

}  // namespace slabflow
