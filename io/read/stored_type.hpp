#pragma once

#include <string>

#include "slabflow/dtype.hpp"

namespace slabflow {

/// How a file holds an element.
struct StoredType {
  DType dtype = SLABFLOW_BOOL;  ///< what it is read as
  bool swapped = false;         ///< its byte order is not this machine's
  bool half = false;            ///< float16

  Index bytes() const { return half ? 2 : bytes_of(dtype); }
  /// Turns `count` stored elements into elements of `dtype`, in a buffer that has room for those.
  void to_native(std::byte* data, Index count) const;

  bool operator==(const StoredType&) const = default;
};

}  // namespace slabflow
