// What a graph knows of an input that a calling program holds.
#pragma once

#include "core/base/annotation.hpp"

namespace slabflow {

struct BoundArray {
  enum class Holding { in_boxes, whole_on_host, whole_on_device };

  DType dtype = SLABFLOW_BOOL;
  Coords shape;
  /// Either each rank holds a box of it, or every rank holds all of it.
  Holding holding = Holding::in_boxes;
  DType real = real_type_of(dtype);
  Annotation annotation{};
};

}  // namespace slabflow
