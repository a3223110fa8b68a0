// min, max, argmin and argmax on the GPU. ranking.hpp explains claims and claimants.
#pragma once

#include "plugins/reduce/ranking.hpp"
#include "plugins/reduce/sweep.cuh"

namespace slabflow {

/// The most thread blocks that look for a claimant.
inline constexpr int most_claimants = 4096;

/// Turns a claim into a signed word of the state that sorts as the claim does, and back.
SLABFLOW_INLINE int64_t word_of_claim(uint64_t claim) { return static_cast<int64_t>(claim) ^ lowest<int64_t>; }

#ifdef __CUDACC__

template <class Read, End Which, bool SkipNan>
__device__ __forceinline__ void find_extreme(const Sweep& sweep) {
  using Claim = RankKey<typename Read::Type>;
  const Read input(sweep, 0);
  Claim best = 0;
  for (uint32_t step = 0; step < sweep.steps; ++step) {
    const auto batch = input.load(step);
#pragma unroll
    for (int i = 0; i < batch.size; ++i)
      best = batch.holds(i) ? greater(best, claim_of(batch.at[i], Which, SkipNan)) : best;
  }
  best = merge_over_block(best, [](Claim a, Claim b) { return greater(a, b); });
  if (threadIdx.x == 0) atomicMax(sweep.state + place_of_slice(sweep), word_of_claim(best));
}

template <class T, End Which, bool SkipNan>
class ExtremeAccumulator {
 public:
  using Shared = int;

  __device__ __forceinline__ ExtremeAccumulator(Shared& /*shared*/, int64_t* state) : state_(state) {}

  __device__ __forceinline__ void add(uint32_t valid, Group<T> group) {
#pragma unroll
    for (int i = 0; i < group_size; ++i)
      best_ = (valid >> i & 1) != 0 ? greater(best_, claim_of(group.at[i], Which, SkipNan)) : best_;
  }

  __device__ __forceinline__ void finish() {
    const int64_t word =
        word_of_claim(merge_over_warp(best_, [](RankKey<T> a, RankKey<T> b) { return greater(a, b); }));
    // The state only grows, so even a stale look spares most warps their turn at it.
    if (threadIdx.x % 32 == 0 && word > *static_cast<volatile int64_t*>(state_)) atomicMax(state_, word);
  }

 private:
  int64_t* state_;
  RankKey<T> best_ = 0;
};

template <class T, End Which>
__device__ __forceinline__ T finish_extreme(int64_t* state) {
  if (threadIdx.x != 0) return {};
  const int64_t word = *state;
  *state = lowest<int64_t>;
  return from_claim<T>(word_of_claim(word), Which);
}

template <class Read, End Which, bool SkipNan>
__device__ __forceinline__ void find_claimants(const Sweep& sweep, const Operand& indices, Claimant* claimants) {
  const Read input(sweep, 0);
  // A thread meets its elements in C order, so only a greater claim replaces an earlier one.
  RankKey<typename Read::Type> best = 0;
  int where = -1;
  int size = 0;
  for (uint32_t step = 0; step < sweep.steps; ++step) {
    const auto batch = input.load(step);
    size = batch.size;
#pragma unroll
    for (int i = 0; i < batch.size; ++i) {
      const auto claim = static_cast<decltype(best)>(Claimant::of(batch.at[i], 0, Which, SkipNan).claim);
      if (!batch.holds(i) || (claim <= best && where >= 0)) continue;
      best = claim;
      where = step * batch.size + i;
    }
  }
  Claimant own{};
  if (where >= 0) {
    const int64_t offset = input.place(where / size, where % size / group_size).offset(indices, where % group_size);
    own = {best, ~static_cast<uint64_t>(sweep.first_place + offset)};
  }
  own = merge_over_block(own, [](Claimant a, Claimant b) { return Claimant::merge(a, b); });
  if (threadIdx.x == 0) claimants[blockIdx.x] = own;
}

__device__ __forceinline__ void merge_claimants(const Claimant* claimants, int count, Claimant* state) {
  Claimant best = *state;
  for (int i = threadIdx.x; i < count; i += sweep_threads) best = Claimant::merge(best, claimants[i]);
  best = merge_over_block(best, [](Claimant a, Claimant b) { return Claimant::merge(a, b); });
  if (threadIdx.x == 0) *state = best;
}

#endif

}  // namespace slabflow
