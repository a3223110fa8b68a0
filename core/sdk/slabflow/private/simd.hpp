// Chooses the instruction set of a loop at run time.
#pragma once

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
#else
inline bool has_wide_vectors() { return false; }
#endif

/// Runs `body`, and all that it calls, compiled for the widest vectors of this processor. The bits do not depend on
/// the choice, since nothing is reordered or contracted. Capture by value: the loop's bounds must be in registers.
template <class Body>
void vectorized(Body body) {
#if defined(__x86_64__)
  if (has_wide_vectors()) return run_wide(body);
#endif
  body();
}

}  // namespace slabflow
