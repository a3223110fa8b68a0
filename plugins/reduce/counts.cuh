// Histograms on the GPU, of values and of digits.
#pragma once

#include "plugins/reduce/binning.hpp"
#include "plugins/reduce/ranking.hpp"
#include "plugins/reduce/sweep.cuh"

namespace slabflow {

extern __shared__ uint32_t shared_counts[];

// Each kind of counter takes count(bin) from all threads of a block, and then finish().

/// `Copies` interleaved histograms in shared memory, so that the lanes of a warp seldom meet in a bank.
template <int Copies>
class SharedCounter {
 public:
  __device__ __forceinline__ SharedCounter(int bins, int64_t* totals) : bins_(bins), totals_(totals) {
    for (int i = threadIdx.x; i < bins * Copies; i += blockDim.x) shared_counts[i] = 0;
    __syncthreads();
  }
  __device__ __forceinline__ void count(int bin) const {
    atomicAdd(shared_counts + threadIdx.x % Copies + bin * Copies, 1);
  }
  __device__ __forceinline__ void finish() const {
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins_; bin += blockDim.x) {
      uint32_t total = 0;
      for (int copy = 0; copy < Copies; ++copy) total += shared_counts[bin * Copies + (copy + bin) % Copies];
      if (total != 0) add_atomically(totals_ + bin, total);
    }
  }

 private:
  int bins_;
  int64_t* totals_;
};

class GlobalCounter {
 public:
  __device__ __forceinline__ GlobalCounter(int /*bins*/, int64_t* totals) : totals_(totals) {}
  __device__ __forceinline__ void count(int bin) const { add_atomically(totals_ + bin, 1); }
  __device__ __forceinline__ void finish() const {}

 private:
  int64_t* totals_;
};

#if __CUDA_ARCH__ >= 900
#define SLABFLOW_CLUSTER(blocks) __cluster_dims__(blocks)

/// One histogram, dealt out bin by bin over the shared memory of a cluster of thread blocks.
template <int Blocks>
class ClusterCounter {
 public:
  __device__ __forceinline__ ClusterCounter(int bins, int64_t* totals) : bins_(bins), totals_(totals) {
    for (int i = threadIdx.x; i * Blocks < bins; i += blockDim.x) shared_counts[i] = 0;
    wait_for_cluster();
  }
  __device__ __forceinline__ void count(uint32_t bin) const {
    const auto own = static_cast<uint32_t>(__cvta_generic_to_shared(shared_counts + bin / Blocks));
    asm volatile(
        "{ .reg .u32 there; mapa.shared::cluster.u32 there, %0, %1; red.relaxed.cluster.shared::cluster.add.u32 "
        "[there], 1; }" ::"r"(own),
        "r"(bin % Blocks));
  }
  __device__ __forceinline__ void finish() const {
    wait_for_cluster();
    for (int i = threadIdx.x; i * Blocks < bins_; i += blockDim.x) {
      if (shared_counts[i] != 0) add_atomically(totals_ + i * Blocks + blockIdx.x % Blocks, shared_counts[i]);
    }
  }

 private:
  static __device__ __forceinline__ void wait_for_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  }

  int bins_;
  int64_t* totals_;
};
#else
#define SLABFLOW_CLUSTER(blocks)
template <int Blocks>
using ClusterCounter = GlobalCounter;
#endif

/// Calls classify(batch, count) for every batch of this thread, where count(bin) adds one to `totals`.
template <class Read, class Counter, class Classify>
__device__ __forceinline__ void count_bins(const Sweep& sweep, int bins, int64_t* totals, Classify classify) {
  const Counter counter(bins, totals);
  const Read input(sweep, 0);
  for (uint32_t step = 0; step < sweep.steps; ++step) classify(input.load(step), [&](int bin) { counter.count(bin); });
  counter.finish();
}

static __device__ __noinline__ int locate_slowly(const Binning& binning, double x) { return binning.locate(x); }

template <class Read, class Counter>
__device__ __forceinline__ void count_values(const Sweep& sweep, const Binning& binning) {
  count_bins<Read, Counter>(sweep, binning.bins, sweep.state, [&](const auto batch, auto count) {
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
  count_bins<Read, SharedCounter<1>>(sweep, slice_words, sweep.state + place * slice_words,
                                     [&](const auto batch, auto count) {
#pragma unroll
                                       for (int i = 0; i < batch.size; ++i) {
                                         if (batch.holds(i)) round.classify(batch.at[i], lower, upper, count);
                                       }
                                     });
}

}  // namespace slabflow
