#pragma once

#include "core/base/view.hpp"

namespace slabflow {

/// Whether a view of float32 or float64 in host memory holds a NaN.
bool holds_nan(const View& view);

}  // namespace slabflow
