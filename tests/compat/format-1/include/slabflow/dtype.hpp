// Element types as values.
#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>

#include "slabflow/element.hpp"
#include "slabflow/plugin.h"

namespace slabflow {

using DType = slabflow_dtype;
using Index = int64_t;
inline constexpr int max_axes = SLABFLOW_MAX_AXES;

inline constexpr std::array all_dtypes{SLABFLOW_BOOL,   SLABFLOW_INT8,    SLABFLOW_INT16,  SLABFLOW_INT32,
                                       SLABFLOW_INT64,  SLABFLOW_UINT8,   SLABFLOW_UINT16, SLABFLOW_UINT32,
                                       SLABFLOW_UINT64, SLABFLOW_FLOAT32, SLABFLOW_FLOAT64};

/// Calls `body` with a zero of the C++ type that `dtype` stands for.
template <class Body>
constexpr decltype(auto) with_type(DType dtype, Body&& body) {
  switch (dtype) {
    case SLABFLOW_BOOL: return body(bool{});
    case SLABFLOW_INT8: return body(int8_t{});
    case SLABFLOW_INT16: return body(int16_t{});
    case SLABFLOW_INT32: return body(int32_t{});
    case SLABFLOW_INT64: return body(int64_t{});
    case SLABFLOW_UINT8: return body(uint8_t{});
    case SLABFLOW_UINT16: return body(uint16_t{});
    case SLABFLOW_UINT32: return body(uint32_t{});
    case SLABFLOW_UINT64: return body(uint64_t{});
    case SLABFLOW_FLOAT32: return body(float{});
    case SLABFLOW_FLOAT64: return body(double{});
  }
#ifdef __CUDA_ARCH__
  __builtin_unreachable();
#else
  throw std::invalid_argument("unknown element type");
#endif
}

template <class T>
inline constexpr DType dtype_of = [] {
  for (const DType dtype : all_dtypes) {
    if (with_type(dtype, [](auto zero) { return is_same<T, decltype(zero)>; })) return dtype;
  }
  throw std::invalid_argument("not an element type");
}();

constexpr Index bytes_of(DType dtype) {
  return with_type(dtype, [](auto zero) { return Index{sizeof(zero)}; });
}
constexpr int digits_of(DType dtype) {
  return with_type(dtype, [](auto zero) { return digits<decltype(zero)>; });
}
constexpr bool is_real(DType dtype) { return dtype == SLABFLOW_FLOAT32 || dtype == SLABFLOW_FLOAT64; }

/// float64 for float64 and for integers of 32 bits or more, else float32.
constexpr DType real_type_of(DType dtype) { return digits_of(dtype) > 24 ? SLABFLOW_FLOAT64 : SLABFLOW_FLOAT32; }

/// The name in job files.
constexpr const char* name_of(DType dtype) {
  constexpr std::array names{"bool",   "int8",   "int16",  "int32",   "int64",  "uint8",
                             "uint16", "uint32", "uint64", "float32", "float64"};
  return names.at(dtype);
}

/// The name in generated CUDA, inside the namespace slabflow.
constexpr const char* cuda_name_of(DType dtype) {
  constexpr std::array names{"bool",     "int8_t",   "int16_t",  "int32_t", "int64_t", "uint8_t",
                             "uint16_t", "uint32_t", "uint64_t", "float",   "double"};
  return names.at(dtype);
}

constexpr Index ceil_div(Index a, Index b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr Index floor_div(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }
constexpr Index round_down(Index a, Index multiple) { return floor_div(a, multiple) * multiple; }

}  // namespace slabflow
