// The refusals that operations of many families share.
#pragma once

#include "slabflow/plugin.hpp"
#include "slabflow/private/text.hpp"

namespace slabflow {

/// Gives the first input, and refuses a scalar.
inline const Array& array_input(const Request& request) {
  if (request.input().ndim == 0) throw std::invalid_argument("its input must be an array, not a scalar");
  return request.input();
}

inline void require_known_length(const Array& input, int axis) {
  if ((input.open_axes >> axis & 1) != 0)
    throw std::invalid_argument(
        joined("the length of axis ", axis,
               " depends on the data, but this step needs a length that is known before the run"));
}

}  // namespace slabflow
