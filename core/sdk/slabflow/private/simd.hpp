// Chooses the instruction set of a loop at run time.
#pragma once

#include <cstdint>

namespace slabflow {

#if defined(__x86_64__)
#define SLABFLOW_WIDE __attribute__((target("avx2,fma,bmi2")))

inline bool has_wide_vectors() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}

template <class Body>
SLABFLOW_WIDE __attribute__((flatten)) void run_wide(Body body) {
  body();
}

#define SLABFLOW_WIDEST __attribute__((target("avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl")))

inline bool has_widest_vectors() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

template <class Body>
SLABFLOW_WIDEST __attribute__((flatten)) void run_widest(Body body) {
  body();
}
#else
inline bool has_wide_vectors() { return false; }
#endif

/// Fails in a file that the build does not optimise enough for vectors.
template <class Body>
void require_vectorizer() {
#ifdef SLABFLOW_SCALAR_FILE
  static_assert(sizeof(Body) == 0, "add this file to slabflow_optimize_only in its CMakeLists.txt");
#endif
}

/// Runs `body`, and all that it calls, compiled for the widest vectors of this processor. The bits do not depend on
/// the choice, since nothing is reordered or contracted. Capture by value: the loop's bounds must be in registers.
template <class Body>
void vectorized(Body body) {
  require_vectorizer<Body>();
#if defined(__x86_64__)
  if (has_wide_vectors()) return run_wide(body);
#endif
  body();
}

/// The same for a body that lays out vectors itself, and is given their bytes as a template argument. It also uses
/// AVX-512, which pays only in loops that are bound by arithmetic.
template <class Body>
void with_vector_bytes(Body body) {
  require_vectorizer<Body>();
#if defined(__x86_64__)
  if (has_widest_vectors()) return run_widest([=] { body.template operator()<64>(); });
  if (has_wide_vectors()) return run_wide([=] { body.template operator()<32>(); });
#endif
  body.template operator()<16>();
}

/// Sets out[i] to value(i) for each i below `count`, in whole vectors of so many bytes that are aligned with `out`. The
/// first and the last overlap their neighbours, so the values may not depend on `out`.
template <long Bytes, class T, class Value>
inline __attribute__((always_inline)) void fill_in_whole_vectors(T* out, long count, Value value) {
  constexpr long lanes = Bytes / sizeof(T);
  const auto vector_at = [&](long first) {
#pragma omp simd simdlen(lanes)
    for (long i = 0; i < lanes; ++i) out[first + i] = value(first + i);
  };
  if (count < lanes) {
    for (long i = 0; i < count; ++i) out[i] = value(i);
    return;
  }
  vector_at(0);
#pragma GCC unroll 2
  for (long first = lanes - static_cast<long>(reinterpret_cast<uintptr_t>(out) % Bytes / sizeof(T));
       first + lanes < count; first += lanes)
    vector_at(first);
  vector_at(count - lanes);
}

}  // namespace slabflow
