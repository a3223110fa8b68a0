// Kernels that are written once, for one element, and run on the CPU and the GPU alike.
//
// A kernel is a struct with `SLABFLOW_INLINE void operator()(const Position&) const`. It sees positions in the whole
// array only, so its result cannot depend on how the array was split.
#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

/// The indices of one element in the whole array.
class Position {
 public:
  SLABFLOW_INLINE int ndim() const { return ndim_; }
  SLABFLOW_INLINE Index operator[](int axis) const {
    Index index = 0;
    for (int slot = 0; slot < max_axes; ++slot) index = slot == max_axes - ndim_ + axis ? indices_[slot] : index;
    return index;
  }
  /// In a window it may lie beyond the array's edge, as far as the declared reach.
  SLABFLOW_INLINE Position moved(int axis, Index distance) const {
    Position other = *this;
    for (int slot = 0; slot < max_axes; ++slot) other.indices_[slot] += slot == max_axes - ndim_ + axis ? distance : 0;
    return other;
  }

 private:
  friend class Positions;
  template <class T>
  friend class Elements;

  int ndim_ = 0;
  /// The last axis is in the last slot, and no slot is picked by a variable, so that all stay in registers.
  Index indices_[max_axes]{};
};

/// The positions of a block, numbered in C order.
class Positions {
 public:
  explicit Positions(const Block& block) : count_(static_cast<uint32_t>(element_count(block.shape, block.ndim))) {
    first_.ndim_ = block.ndim;
    for (int slot = 0; slot < max_axes; ++slot) {
      const int axis = slot - max_axes + block.ndim;
      first_.indices_[slot] = axis < 0 ? 0 : block.origin[axis];
      extents_[slot] = axis < 0 ? 1 : static_cast<uint32_t>(block.shape[axis]);
      lengths_[slot] = axis < 0 ? 1 : block.global_shape[axis];
    }
  }

  /// A block has at most 2^30 elements.
  SLABFLOW_INLINE uint32_t count() const { return count_; }

  SLABFLOW_INLINE Position operator[](uint32_t number) const {
    Position at = first_;
    for (int slot = max_axes - 1; slot >= 0; --slot) {
      if (extents_[slot] == 1) continue;
      at.indices_[slot] += number % extents_[slot];
      number /= extents_[slot];
    }
    return at;
  }

  /// What `index()` is in a formula: the element's number in the whole array.
  SLABFLOW_INLINE Index flat(const Position& at) const {
    Index number = 0;
    for (int slot = 0; slot < max_axes; ++slot) number = number * lengths_[slot] + at.indices_[slot];
    return number;
  }

  template <class Kernel>
  void for_each(const Kernel& kernel) const {
    const uint32_t row_length = extents_[max_axes - 1];
    for (uint32_t row = 0; row < count_; row += row_length) {
      Position at = (*this)[row];
      for (uint32_t i = 0; i < row_length; ++i, ++at.indices_[max_axes - 1]) kernel(at);
    }
  }

 private:
  Position first_;
  uint32_t count_;
  uint32_t extents_[max_axes]{};
  Index lengths_[max_axes]{};
};

/// A block's elements by their positions. T is const for an input.
template <class T>
class Elements {
 public:
  explicit Elements(const Block& block) : data_(static_cast<T*>(block.data)) {
    constexpr DType expected = dtype_of<std::remove_const_t<T>>;
    if (block.dtype != expected)
      throw std::logic_error(std::string("its kernel is for ") + name_of(expected) + ", but is given " +
                             name_of(block.dtype));
    for (int axis = 0; axis < block.ndim; ++axis) {
      strides_[max_axes - block.ndim + axis] = block.strides[axis];
      first_ += block.origin[axis] * block.strides[axis];
    }
  }

  SLABFLOW_INLINE T& operator[](const Position& at) const {
    Index offset = -first_;
    for (int slot = 0; slot < max_axes; ++slot) offset += at.indices_[slot] * strides_[slot];
    return data_[offset];
  }

 private:
  T* data_;
  Index first_ = 0;
  Index strides_[max_axes]{};
};

/// Runs a kernel at each position of the call's output; in a reduction, of its first input.
template <class Kernel>
void for_each_on_cpu(const Call& call, const Kernel& kernel) {
  Positions(call->output != nullptr ? call.output() : call.input()).for_each(kernel);
}

#ifdef __CUDACC__

namespace detail {

template <class Kernel>
__global__ void each_element(const Positions positions, const Kernel kernel) {
  const uint32_t number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number < positions.count()) kernel(positions[number]);
}

}  // namespace detail

/// Throws unless the status is cudaSuccess.
inline void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

/// The same on the call's stream, with a thread for each position.
template <class Kernel>
void for_each_on_gpu(const Call& call, const Kernel& kernel) {
  constexpr uint32_t threads = 256;
  const Positions positions(call->output != nullptr ? call.output() : call.input());
  if (positions.count() == 0) return;
  const auto stream = static_cast<cudaStream_t>(call->stream);
  detail::each_element<<<(positions.count() + threads - 1) / threads, threads, 0, stream>>>(positions, kernel);
  check_cuda(cudaGetLastError());
}

#endif

}  // namespace slabflow
