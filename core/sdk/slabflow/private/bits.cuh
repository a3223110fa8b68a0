// Masks on the GPU, with a bit for each element. Each row begins a new word, and ends in zeros.
#pragma once

#include "slabflow/private/rows.cuh"

namespace slabflow {

/// The rows of a block, and where their bits go.
struct Packing {
  Operand elements;
  Operand bits;  ///< its strides count bits
  uint32_t extents[6];
  uint32_t lead;  ///< the bits of a row's first word that come before the row
  uint32_t pieces_in_row;
  uint32_t pieces;
};

struct Unpacking {
  GroupGrid grid;
  Operand elements;
  Operand bits;  ///< its strides count bits
};

/// For each word of a list, the number of bits that are set in the words before it.
struct BitRanks {
  static constexpr uint32_t chunk = 1024;

  uint32_t* within_chunk;
  uint32_t* before_chunk;  ///< it has one more entry, for the total
  uint32_t words;

  SLABFLOW_INLINE uint32_t chunks() const { return (words + chunk - 1) / chunk; }
  SLABFLOW_INLINE uint32_t before(uint32_t word) const { return before_chunk[word / chunk] + within_chunk[word]; }
};

#ifdef __CUDACC__

__device__ __forceinline__ uint64_t thread_number() { return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
/// The bits from the lowest up to this one.
__device__ __forceinline__ uint32_t bits_through(int bit) { return ~0U >> (31 - bit); }

/// A warp takes a piece of up to 32 words of one row. If blocks `Share` words, those must be zero at first.
template <class T, int Axes, bool OfZeros, bool Share>
__device__ void pack_bits(const Packing& packing) {
  if (thread_number() / 32 >= packing.pieces) return;
  const auto piece = static_cast<uint32_t>(thread_number() / 32);
  const int lane = threadIdx.x % 32;
  const T* elements = reinterpret_cast<const T*>(packing.elements.data);
  int64_t first_bit = int64_t{piece % packing.pieces_in_row} * 1024;
  const int first = static_cast<int>(first_bit) - static_cast<int>(packing.lead);
  uint32_t row = piece / packing.pieces_in_row;
  for (int axis = Axes - 2; axis >= 0; row /= packing.extents[axis--]) {
    elements += row % packing.extents[axis] * packing.elements.strides[axis];
    first_bit += row % packing.extents[axis] * packing.bits.strides[axis];
  }
  const uint32_t length = packing.extents[Axes - 1];
  const int words = min((static_cast<int>(length) - first + 31) / 32, 32);
  constexpr int batch = 8;
  uint32_t own = 0;
  for (int done = 0; done < words; done += batch) {
    T loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const int at = first + (done + i) * 32 + lane;
      loaded[i] = static_cast<uint32_t>(at) < length ? elements[at * packing.elements.strides[Axes - 1]] : T{OfZeros};
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const uint32_t word = __ballot_sync(all_lanes, (loaded[i] == T{0}) == OfZeros);
      own = lane == done + i ? word : own;
    }
  }
  uint32_t* word = reinterpret_cast<uint32_t*>(packing.bits.data) + first_bit / 32 + lane;
  if (Share && own != 0) atomicOr(word, own);
  if (!Share && lane < words) *word = own;
}

template <int Axes, bool Vector>
__device__ void unpack_bits(const Unpacking& unpacking) {
  if (thread_number() >= unpacking.grid.count) return;
  const GroupPlace<Axes> at(unpacking.grid, static_cast<uint32_t>(thread_number()));
  Group<uint8_t> group;
#pragma unroll
  for (int i = 0; i < group_size; ++i) {
    const int64_t bit = at.offset(unpacking.bits, i);
    group.at[i] = at.holds(i) ? reinterpret_cast<const uint32_t*>(unpacking.bits.data)[bit >> 5] >> (bit & 31) & 1 : 0;
  }
  store_group<uint8_t, Vector>(unpacking.elements, at, group);
}

/// The sum of `own` over the earlier threads of a thread block of BitRanks::chunk threads, all of which must call it.
__device__ __forceinline__ uint32_t sum_before(uint32_t own, uint32_t& total) {
  __shared__ uint32_t of_warps[32];
  const auto through_lane = [lane = threadIdx.x % 32](uint32_t sum) {
    for (int distance = 1; distance < 32; distance *= 2) {
      const uint32_t earlier = __shfl_up_sync(all_lanes, sum, distance);
      sum += lane >= distance ? earlier : 0;
    }
    return sum;
  };
  const uint32_t in_warp = through_lane(own);
  __syncthreads();
  if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = in_warp;
  __syncthreads();
  const uint32_t warps = through_lane(of_warps[threadIdx.x % 32]);
  total = __shfl_sync(all_lanes, warps, 31);
  return __shfl_sync(all_lanes, warps, threadIdx.x / 32) - of_warps[threadIdx.x / 32] + in_warp - own;
}

/// Each thread of a kernel gives the word with its number, or 0 if there is none. rank_chunks must follow.
__device__ __forceinline__ void rank_word(const BitRanks& ranks, uint32_t bits) {
  uint32_t total = 0;
  const uint32_t before = sum_before(__popc(bits), total);
  if (thread_number() < ranks.words) ranks.within_chunk[thread_number()] = before;
  if (threadIdx.x == 0) ranks.before_chunk[blockIdx.x] = total;
}

/// It runs on one thread block.
__device__ inline void rank_chunks(const BitRanks& ranks) {
  uint32_t so_far = 0;
  for (uint32_t first = 0; first <= ranks.chunks(); first += BitRanks::chunk) {
    const uint32_t chunk = first + threadIdx.x;
    uint32_t total = 0;
    const uint32_t before = sum_before(chunk < ranks.chunks() ? ranks.before_chunk[chunk] : 0, total);
    if (chunk <= ranks.chunks()) ranks.before_chunk[chunk] = so_far + before;
    so_far += total;
  }
}

#endif

}  // namespace slabflow
