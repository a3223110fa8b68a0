// How the threads of a GPU share the slices of a block.
#pragma once

#include "slabflow/private/rows.cuh"

namespace slabflow {

inline constexpr int sweep_threads = 256;

/// A RowWalk of up to two operands as plain data, which a GPU takes one element at a time.
struct Lattice {
  int32_t axes;
  uint32_t count;
  uint32_t extents[6];
  int64_t strides[2][6];
};

/// Each thread block takes a stretch of one slice, in `steps` batches for each thread.
struct Sweep {
  Lattice slices;
  GroupGrid grid;
  Operand inputs[2];
  uint32_t steps;
  int64_t first_place;
  int64_t* state;
};

/// The groups that a thread loads at once: enough bytes in flight to keep the memory busy.
SLABFLOW_INLINE constexpr int batch_groups(int element_bytes) { return element_bytes == 8 ? 2 : 4; }

#ifdef __CUDACC__

__device__ __forceinline__ int64_t offset_in(const Lattice& lattice, int operand, uint32_t number) {
  int64_t offset = 0;
#pragma unroll 1
  for (int axis = lattice.axes - 1; axis > 0; --axis) {
    offset += number % lattice.extents[axis] * lattice.strides[operand][axis];
    number /= lattice.extents[axis];
  }
  return offset + number * lattice.strides[operand][0];
}

/// Gives every lane the merge of all lanes' values.
template <class Value, class Merge>
__device__ __forceinline__ Value merge_over_warp(Value value, Merge merge) {
  struct Words {
    uint32_t at[sizeof(Value) / 4];
  };
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    Words other = bits_as<Words>(value);
#pragma unroll
    for (uint32_t& word : other.at) word = __shfl_xor_sync(all_lanes, word, distance);
    value = merge(value, bits_as<Value>(other));
  }
  return value;
}

/// Gives thread 0 the merge of all threads' values.
template <class Value, class Merge>
__device__ __forceinline__ Value merge_over_block(Value value, Merge merge) {
  __shared__ Value of_warp[sweep_threads / 32];
  value = merge_over_warp(value, merge);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  for (int warp = 1; threadIdx.x == 0 && warp < sweep_threads / 32; ++warp) value = merge(value, of_warp[warp]);
  return value;
}

__device__ __forceinline__ int64_t add_atomically(int64_t* word, int64_t value) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(word), value);
}

/// Elements that a thread has loaded. Only those whose bit is set in `valid` belong to the slice.
template <class T, int Groups>
struct Batch {
  static constexpr int size = Groups * group_size;
  static constexpr uint32_t all = (1U << size) - 1;
  T at[size];
  uint32_t valid;

  __device__ __forceinline__ bool holds(int i) const { return (valid >> i & 1) != 0; }
  __device__ __forceinline__ void pad_with(T filler) {
    if (valid == all) return;
#pragma unroll
    for (int i = 0; i < size; ++i) at[i] = holds(i) ? at[i] : filler;
  }
};

/// One input of a sweep. Neighbouring thread blocks take neighbouring slices, which may share cache lines.
template <class T, bool Vector, int Axes, int Groups>
class Reader {
 public:
  using Type = T;

  __device__ __forceinline__ Reader(const Sweep& sweep, int input) : sweep_(sweep), operand_(sweep.inputs[input]) {
    operand_.data += offset_in(sweep.slices, 0, blockIdx.x % sweep.slices.count) * int64_t{sizeof(T)};
    first_ = blockIdx.x / sweep.slices.count * sweep.steps * Groups * sweep_threads + threadIdx.x;
  }

  __device__ __forceinline__ GroupPlace<Axes> place(uint32_t step, int group) const {
    return GroupPlace<Axes>(sweep_.grid, min(number(step, group), sweep_.grid.count - 1));
  }

  __device__ __forceinline__ Batch<T, Groups> load(uint32_t step) const {
    Batch<T, Groups> batch;
    bool whole = number(step, Groups - 1) < sweep_.grid.count;
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      const GroupPlace<Axes> at = place(step, group);
      const Group<T> loaded = load_group<T, Vector>(operand_, at);
      whole = whole && at.whole();
#pragma unroll
      for (int i = 0; i < group_size; ++i) batch.at[group * group_size + i] = loaded.at[i];
    }
    batch.valid = whole ? batch.all : valid_bits(step);
    return batch;
  }

 private:
  __device__ __forceinline__ uint32_t number(uint32_t step, int group) const {
    return first_ + (step * Groups + group) * sweep_threads;
  }

  __device__ __forceinline__ uint32_t valid_bits(uint32_t step) const {
    uint32_t bits = 0;
#pragma unroll 1
    for (int group = 0; group < Groups && number(step, group) < sweep_.grid.count; ++group) {
      const GroupPlace<Axes> at = place(step, group);
      for (int i = 0; i < group_size; ++i) bits |= at.holds(i) ? 1U << (group * group_size + i) : 0;
    }
    return bits;
  }

  const Sweep& sweep_;
  Operand operand_;
  uint32_t first_;
};

/// Gives the place of this thread block's slice among all slices.
__device__ __forceinline__ int64_t place_of_slice(const Sweep& sweep) {
  return sweep.first_place + offset_in(sweep.slices, 1, blockIdx.x % sweep.slices.count);
}

#endif

}  // namespace slabflow
