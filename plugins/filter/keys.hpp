// Order filters on the CPU work on keys: signed integers of 16, 32 or 64 bits that sort as the elements do.
#pragma once

#include "slabflow/plugin.hpp"

namespace slabflow {

DType key_type_of(DType dtype);

/// Writes the keys of `from` to `to`. Every NaN gets the greatest key or the least. Says whether there was one.
bool to_keys(const Block& to, const Block& from, bool nan_is_greatest);

/// Turns the keys in `from` back into elements. With `keeps_nan`, a NaN that is already in `to` stays.
void from_keys(const Block& to, const Block& from, bool keeps_nan);

/// Calls `body` with a zero of this key type.
template <class Body>
void with_key_type(DType dtype, Body&& body) {
  if (dtype == SLABFLOW_INT16) return body(int16_t{});
  if (dtype == SLABFLOW_INT32) return body(int32_t{});
  body(int64_t{});
}

}  // namespace slabflow
