// Element types as values.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <stdexcept>

#include "slabflow/element.hpp"
#include "slabflow/plugin.h"

namespace slabflow {

using DType = slabflow_dtype;
using Index = int64_t;
inline constexpr int max_axes = SLABFLOW_MAX_AXES;

/// All but the complex ones.
inline constexpr std::array all_dtypes{SLABFLOW_BOOL,   SLABFLOW_INT8,    SLABFLOW_INT16,  SLABFLOW_INT32,
                                       SLABFLOW_INT64,  SLABFLOW_UINT8,   SLABFLOW_UINT16, SLABFLOW_UINT32,
                                       SLABFLOW_UINT64, SLABFLOW_FLOAT32, SLABFLOW_FLOAT64};

/// The types are numbered from 0, with the complex ones last.
inline constexpr int dtype_count = SLABFLOW_COMPLEX128 + 1;

constexpr bool is_complex(DType dtype) { return dtype == SLABFLOW_COMPLEX64 || dtype == SLABFLOW_COMPLEX128; }
/// The type of each part of a complex type. Any other is its own.
constexpr DType part_type_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == SLABFLOW_COMPLEX64 ? SLABFLOW_FLOAT32 : SLABFLOW_FLOAT64;
}
constexpr DType complex_type_of(DType real) {
  return real == SLABFLOW_FLOAT32 ? SLABFLOW_COMPLEX64 : SLABFLOW_COMPLEX128;
}

/// Calls `body` with a zero of the C++ type that `dtype` stands for, which is not complex.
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
    default: break;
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
  return with_type(part_type_of(dtype), [](auto zero) { return Index{sizeof(zero)}; }) * (is_complex(dtype) ? 2 : 1);
}
constexpr int digits_of(DType dtype) {
  return with_type(part_type_of(dtype), [](auto zero) { return digits<decltype(zero)>; });
}
/// Calls `body` with a zero of a type that moves the bits of one element.
template <class Body>
constexpr decltype(auto) with_word(DType dtype, Body&& body) {
  switch (bytes_of(dtype)) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    case 8: return body(uint64_t{});
    default: return body(Complex<uint64_t>{});
  }
}
/// That type's name in generated CUDA.
constexpr const char* cuda_word_of(DType dtype) {
  constexpr std::array names{"uint8_t", "uint16_t", "uint32_t", "uint64_t", "Complex<uint64_t>"};
  return names.at(std::countr_zero(static_cast<uint64_t>(bytes_of(dtype))));
}
constexpr bool is_real(DType dtype) { return dtype == SLABFLOW_FLOAT32 || dtype == SLABFLOW_FLOAT64; }

/// float64 for float64, complex128 and integers of 32 bits or more, else float32.
constexpr DType real_type_of(DType dtype) { return digits_of(dtype) > 24 ? SLABFLOW_FLOAT64 : SLABFLOW_FLOAT32; }

/// The name in job files.
constexpr const char* name_of(DType dtype) {
  constexpr std::array names{"bool",   "int8",   "int16",   "int32",   "int64",     "uint8",     "uint16",
                             "uint32", "uint64", "float32", "float64", "complex64", "complex128"};
  return names.at(dtype);
}

/// The name in generated CUDA, inside the namespace slabflow.
constexpr const char* cuda_name_of(DType dtype) {
  constexpr std::array names{"bool",    "int8_t",         "int16_t",        "int32_t",  "int64_t",
                             "uint8_t", "uint16_t",       "uint32_t",       "uint64_t", "float",
                             "double",  "Complex<float>", "Complex<double>"};
  return names.at(dtype);
}

constexpr Index ceil_div(Index a, Index b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr Index floor_div(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }
constexpr Index round_down(Index a, Index multiple) { return floor_div(a, multiple) * multiple; }

}  // namespace slabflow
