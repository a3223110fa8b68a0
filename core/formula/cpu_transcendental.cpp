// Transcendental functions on the CPU: SLEEF's vectors where they exist, else the C library. Either is within 1 ulp or
// so, and an element's result never depends on its neighbours or its place in a vector.
#include "core/formula/cpu_loops.hpp"
#include "slabflow/private/simd.hpp"

#if defined(SLABFLOW_WITH_SLEEF) && defined(__x86_64__)
#include <immintrin.h>

// sleef.h declares these only to code that is compiled for AVX throughout. The library fixes their names.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
SLABFLOW_WIDE __m256 Sleef_expf8_u10avx2(__m256);
SLABFLOW_WIDE __m256 Sleef_logf8_u10avx2(__m256);
SLABFLOW_WIDE __m256 Sleef_log10f8_u10avx2(__m256);
SLABFLOW_WIDE __m256 Sleef_finz_sinf8_u10avx2(__m256);
SLABFLOW_WIDE __m256 Sleef_finz_cosf8_u10avx2(__m256);
SLABFLOW_WIDE __m256 Sleef_tanhf8_u10avx2(__m256);
SLABFLOW_WIDE __m256d Sleef_expd4_u10avx2(__m256d);
SLABFLOW_WIDE __m256d Sleef_logd4_u10avx2(__m256d);
SLABFLOW_WIDE __m256d Sleef_finz_sind4_u10avx2(__m256d);
SLABFLOW_WIDE __m256d Sleef_finz_cosd4_u10avx2(__m256d);
SLABFLOW_WIDE __m256d Sleef_tanhd4_u10avx2(__m256d);
}
// NOLINTEND(readability-identifier-naming)
#endif

namespace slabflow::formula {
namespace {

#if defined(SLABFLOW_WITH_SLEEF) && defined(__x86_64__)
template <class T, auto Function>
SLABFLOW_WIDE void vector_loop(void* result, const void* const* arguments, int count) {
  constexpr int lanes = 32 / sizeof(T);
  const auto* in = static_cast<const T*>(arguments[0]);
  auto* out = static_cast<T*>(result);
  using Vector [[gnu::vector_size(32)]] = T;
  Vector vector{};
  int done = 0;
  for (; done + lanes <= count; done += lanes) {
    std::memcpy(&vector, in + done, sizeof(vector));
    vector = Function(vector);
    std::memcpy(out + done, &vector, sizeof(vector));
  }
  if (done == count) return;
  std::array<T, lanes> tail{};
  std::copy(in + done, in + count, tail.begin());
  const void* whole_vector = tail.data();
  vector_loop<T, Function>(tail.data(), &whole_vector, lanes);
  std::copy_n(tail.begin(), count - done, out + done);
}

Loop sleef_loop(Op op, bool single) {
  switch (op) {
    case Op::exp: return single ? vector_loop<float, Sleef_expf8_u10avx2> : vector_loop<double, Sleef_expd4_u10avx2>;
    case Op::log: return single ? vector_loop<float, Sleef_logf8_u10avx2> : vector_loop<double, Sleef_logd4_u10avx2>;
    case Op::log10: return single ? vector_loop<float, Sleef_log10f8_u10avx2> : nullptr;
    case Op::sin:
      return single ? vector_loop<float, Sleef_finz_sinf8_u10avx2> : vector_loop<double, Sleef_finz_sind4_u10avx2>;
    case Op::cos:
      return single ? vector_loop<float, Sleef_finz_cosf8_u10avx2> : vector_loop<double, Sleef_finz_cosd4_u10avx2>;
    case Op::tanh: return single ? vector_loop<float, Sleef_tanhf8_u10avx2> : vector_loop<double, Sleef_tanhd4_u10avx2>;
    default: return nullptr;
  }
}
#endif

template <class T, T (*Function)(T)>
void unary_loop(void* result, const void* const* arguments, int count) {
  const auto* in = static_cast<const T*>(arguments[0]);
  std::transform(in, in + count, static_cast<T*>(result), Function);
}

template <class T, T (*Function)(T, T)>
void binary_loop(void* result, const void* const* arguments, int count) {
  const auto* in = static_cast<const T*>(arguments[0]);
  std::transform(in, in + count, static_cast<const T*>(arguments[1]), static_cast<T*>(result), Function);
}

template <class T>
Loop library_loop(Op op) {
  switch (op) {
    case Op::exp: return unary_loop<T, std::exp>;
    case Op::log: return unary_loop<T, std::log>;
    case Op::log2: return unary_loop<T, std::log2>;
    case Op::log10: return unary_loop<T, std::log10>;
    case Op::sin: return unary_loop<T, std::sin>;
    case Op::cos: return unary_loop<T, std::cos>;
    case Op::tan: return unary_loop<T, std::tan>;
    case Op::asin: return unary_loop<T, std::asin>;
    case Op::acos: return unary_loop<T, std::acos>;
    case Op::atan: return unary_loop<T, std::atan>;
    case Op::tanh: return unary_loop<T, std::tanh>;
    case Op::atan2: return binary_loop<T, std::atan2>;
    case Op::hypot: return binary_loop<T, std::hypot>;
    default: throw std::logic_error("not a transcendental function");
  }
}

}  // namespace

Loop transcendental_loop(Op op, DType type) {
#if defined(SLABFLOW_WITH_SLEEF) && defined(__x86_64__)
  if (const Loop loop = has_wide_vectors() ? sleef_loop(op, type == SLABFLOW_FLOAT32) : nullptr) return loop;
#endif
  return type == SLABFLOW_FLOAT32 ? library_loop<float>(op) : library_loop<double>(op);
}

}  // namespace slabflow::formula
