#pragma once

#include <functional>

#include "core/base/file.hpp"
#include "core/base/region.hpp"

namespace slabflow {

/// An array that lies densely in C order in a file. Buffers are dense too.
struct ArrayInFile {
  const File* file = nullptr;
  Index offset = 0;
  DType dtype = SLABFLOW_BOOL;
  Coords shape;

  void read(const Region& region, std::byte* to) const;
  void write(const Box& box, const std::byte* from) const;
  /// Calls body(offset in the file, offset in the buffer, bytes) for each contiguous stretch of the box.
  void for_each_run(const Box& box, const std::function<void(Index, Index, Index)>& body) const;
};

}  // namespace slabflow
