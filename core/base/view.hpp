#pragma once

#include <cstddef>

#include "core/base/box.hpp"

namespace slabflow {

/// A box of an array as it lies in some memory. A view owns nothing.
struct View {
  std::byte* data = nullptr;  ///< the element at box.lo
  DType dtype = SLABFLOW_BOOL;
  Box box;
  Coords strides;  ///< in elements

  static View dense(std::byte* data, DType dtype, const Box& box) {
    return {data, dtype, box, dense_strides(box.shape())};
  }

  /// Lays `box` out in `memory`, which is aligned to 256 bytes and has pitched_bytes() of room. Long rows are padded so
  /// that alignment follows the global index, which lines up the vectors of all buffers of one block.
  static View pitched(std::byte* memory, DType dtype, const Box& box);

  /// Enough for any box of this shape, with the slack that kernels may read.
  static Index pitched_bytes(DType dtype, const Coords& shape);

  /// The same memory, seen through another box.
  View at(const Box& other) const;

  /// The same memory, as the entry with this index along a new first axis.
  View as_entry(Index index) const {
    return {data, dtype, {prepended(index, box.lo), prepended(index + 1, box.hi)}, prepended(0, strides)};
  }
  Index bytes() const { return box.volume() * bytes_of(dtype); }
  bool is_dense() const;
};

/// Copies between views of one type and shape in host memory.
void copy_on_host(const View& from, const View& to);

}  // namespace slabflow
