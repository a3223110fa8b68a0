// The GPU side of a RowWalk: a thread takes a group of neighbours in a row, and moves them in one access if it can.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

inline constexpr int group_size = 4;

/// A bool is a byte that holds 0 or 1, which vectors can load.
template <class T>
using Stored = Either<is_same<T, bool>, uint8_t, T>;

struct Operand {
  char* data;
  int64_t strides[6];  // in elements
};

template <int Count>
struct Operands {
  Operand of[Count];
};

/// The runtime keeps blocks under 2^31 elements, so 32 bits count their groups.
struct GroupGrid {
  uint32_t extents[6];
  uint32_t lead;  // elements of a row's first group that lie before the row
  uint32_t per_row;
  uint32_t count;
};

template <class T>
struct alignas(sizeof(T) * group_size < 16 ? sizeof(T) * group_size : 16) Group {
  T at[group_size];
};

#ifdef __CUDACC__

inline constexpr unsigned all_lanes = 0xffffffffU;

/// Begins to copy one value to shared memory. GPUs before sm_80 copy at once, as all do for under 4 bytes.
template <class T>
__device__ __forceinline__ void start_copy(T* to, const T* from) {
  if constexpr (sizeof(T) < 4) {
    *to = __ldg(from);
  } else {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))),
                 "l"(from), "n"(sizeof(T))
                 : "memory");
#else
    *to = *from;
#endif
  }
}

/// Makes one batch of the copies that this thread has started since the last.
__device__ __forceinline__ void close_batch_of_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits until only this thread's latest `Batches` of copies may still be under way.
template <int Batches>
__device__ __forceinline__ void await_copies_but() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Batches) : "memory");
#endif
}

template <int Axes>
struct GroupPlace {
  static constexpr int last = Axes - 1;
  int32_t position[Axes];
  int32_t length;

  __device__ __forceinline__ GroupPlace(const GroupGrid& grid, uint32_t group) : length(grid.extents[last]) {
    uint32_t row = Axes == 1 ? 0 : group / grid.per_row;
    position[last] = (group - row * grid.per_row) * group_size - grid.lead;
#pragma unroll
    for (int axis = last - 1; axis >= 0; --axis) {
      position[axis] = axis == 0 ? row : row % grid.extents[axis];
      if (axis > 0) row /= grid.extents[axis];
    }
  }

  __device__ __forceinline__ bool whole() const { return position[last] >= 0 && position[last] + group_size <= length; }
  __device__ __forceinline__ bool holds(int i) const { return position[last] + i >= 0 && position[last] + i < length; }

  /// The offset in elements of the group's element i.
  template <bool Vector = false>
  __device__ __forceinline__ int64_t offset(const Operand& operand, int i) const {
    int64_t sum = (position[last] + i) * (Vector ? int64_t{1} : operand.strides[last]);
#pragma unroll
    for (int axis = 0; axis < last; ++axis) sum += position[axis] * operand.strides[axis];
    return sum;
  }
};

/// Elements beyond the row have no particular value.
template <class T, bool Vector, int Axes>
__device__ __forceinline__ Group<T> load_group(const Operand& operand, const GroupPlace<Axes>& at) {
  const T* data = reinterpret_cast<const T*>(operand.data);
  if constexpr (Vector) {
    return *reinterpret_cast<const Group<T>*>(data + at.template offset<true>(operand, 0));
  } else {
    Group<T> group;
#pragma unroll
    for (int i = 0; i < group_size; ++i) group.at[i] = at.holds(i) ? data[at.offset(operand, i)] : T{};
    return group;
  }
}

template <class T, bool Vector, int Axes>
__device__ __forceinline__ void store_group(const Operand& operand, const GroupPlace<Axes>& at, const Group<T>& group) {
  T* data = reinterpret_cast<T*>(operand.data);
  if (Vector && at.whole()) {
    *reinterpret_cast<Group<T>*>(data + at.template offset<true>(operand, 0)) = group;
    return;
  }
#pragma unroll
  for (int i = 0; i < group_size; ++i) {
    if (at.holds(i)) data[at.template offset<Vector>(operand, i)] = group.at[i];
  }
}
#endif

}  // namespace slabflow
