// Lets the host's compiler take the text of a run-time kernel. Each thread of a thread block is a coroutine, which
// gives way to the others where it would wait for them. Only what the kernels that the tests emulate use is
// here.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

// NOLINTBEGIN: the names are CUDA's.
#define __CUDACC__
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static
#define SLABFLOW_DYNAMIC_SHARED(Type, name) inline Type name[(64 << 10) / sizeof(Type)]
#define __builtin_assume(...)
// Together these drop `asm volatile(...)`, which holds only hints.
#define asm
#define volatile(...)

struct alignas(8) uint2 {
  uint32_t x, y;
};
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct Place {
  uint32_t x, y, z;
};
inline Place threadIdx, blockIdx, blockDim, gridDim;

namespace emulation {

inline constexpr size_t stack_bytes = 256 << 10;

struct Thread {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[stack_bytes]};
  bool has_ended;
  uint64_t offers[2];
  /// How often it has come to a barrier of its warp, and to one of its thread block.
  long arrivals[2];
};

inline std::vector<Thread> threads;
inline size_t current;
inline ucontext_t scheduler;
inline std::function<void()> kernel;

inline void meet(int scope, size_t first, size_t end) {
  Thread& own = threads[current];
  ++own.arrivals[scope];
  for (size_t other = first; other < std::min(end, threads.size()); ++other) {
    while (!threads[other].has_ended && threads[other].arrivals[scope] < own.arrivals[scope])
      swapcontext(&own.context, &scheduler);
  }
}

/// Gives a function for what each lane of the warp has offered.
template <class T>
auto offer(T value) {
  const size_t first = current / 32 * 32;
  const long slot = threads[current].arrivals[0] % 2;
  std::memcpy(&threads[current].offers[slot], &value, sizeof(T));
  meet(0, first, first + 32);
  return [=](size_t lane) {
    T other = value;
    if (lane < 32 && threads[first + lane].arrivals[0] >= threads[current].arrivals[0])
      std::memcpy(&other, &threads[first + lane].offers[slot], sizeof(T));
    return other;
  };
}

inline void run_block() {
  for (Thread& thread : threads) {
    thread.has_ended = false;
    thread.arrivals[0] = thread.arrivals[1] = 0;
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.get(), 0, stack_bytes};
    thread.context.uc_link = &scheduler;
    makecontext(
        &thread.context, [] { kernel(), threads[current].has_ended = true; }, 0);
  }
  while (!std::ranges::all_of(threads, &Thread::has_ended)) {
    for (current = 0; current < threads.size(); ++current) {
      threadIdx = {uint32_t(current % blockDim.x), uint32_t(current / blockDim.x), 0};
      if (!threads[current].has_ended) swapcontext(&scheduler, &threads[current].context);
    }
  }
}

/// The launch, with copies of its arguments.
template <class... Parameters>
std::function<void()> bound(void (*entry)(Parameters...), uint32_t blocks, Place block, void** arguments) {
  const auto values = [&]<size_t... I>(std::index_sequence<I...>) {
    return std::tuple(*static_cast<Parameters*>(arguments[I])...);
  }
  (std::index_sequence_for<Parameters...>{});
  return [=] {
    kernel = [&] { std::apply(entry, values); };
    gridDim = {blocks, 1, 1};
    blockDim = block;
    threads.resize(block.x * block.y);
    for (blockIdx = {}; blockIdx.x < blocks; ++blockIdx.x) run_block();
    threads.clear();
  };
}

}  // namespace emulation

inline void __syncthreads() { emulation::meet(1, 0, emulation::threads.size()); }
inline void __syncwarp() { emulation::offer(0); }
inline auto __shfl_sync(unsigned, auto value, int lane) { return emulation::offer(value)(lane); }
inline auto __shfl_up_sync(unsigned, auto value, int by) {
  return emulation::offer(value)(emulation::current % 32 - by);
}
inline auto __shfl_down_sync(unsigned, auto value, int by) {
  return emulation::offer(value)(emulation::current % 32 + by);
}
inline auto __shfl_xor_sync(unsigned, auto value, int mask) {
  return emulation::offer(value)(emulation::current % 32 ^ mask);
}
inline bool __any_sync(unsigned, bool vote) {
  const auto of_lane = emulation::offer(vote);
  for (size_t lane = 0; lane < 32; ++lane) vote = vote || of_lane(lane);
  return vote;
}
inline uint32_t __ballot_sync(unsigned, bool vote) {
  const auto of_lane = emulation::offer(vote);
  uint32_t votes = 0;
  for (size_t lane = 0; lane < 32; ++lane) votes |= uint32_t{of_lane(lane)} << lane;
  return votes;
}
inline bool __all_sync(unsigned mask, bool vote) { return !__any_sync(mask, !vote); }

template <class T>
T __ldg(const T* from) {
  if (reinterpret_cast<uintptr_t>(from) % alignof(T) != 0) std::abort();
  return *from;
}
template <class T>
void __stwb(T* to, T value) {
  __ldg(to);
  *to = value;
}
template <class T>
T atomicAdd(T* word, std::type_identity_t<T> amount) {
  return std::exchange(*word, *word + amount);
}
template <class T>
T atomicMax(T* word, std::type_identity_t<T> value) {
  return std::exchange(*word, std::max(*word, value));
}
template <class T>
T atomicMin(T* word, std::type_identity_t<T> value) {
  return std::exchange(*word, std::min(*word, value));
}
inline uint32_t atomicOr(uint32_t* word, uint32_t bits) { return std::exchange(*word, *word | bits); }
inline uint32_t atomicCAS(uint32_t* word, uint32_t expected, uint32_t value) {
  return std::exchange(*word, *word == expected ? value : *word);
}
template <class T>
T atomicExch(T* word, std::type_identity_t<T> value) {
  return std::exchange(*word, value);
}

/// Gives a + b, rounded towards an infinity.
inline double sum_towards(double a, double b, double infinity) {
  const double sum = a + b;
  const double taken = sum - a;
  const double lost = (a - (sum - taken)) + (b - taken);
  return lost * infinity > 0 ? std::nextafter(sum, infinity) : sum;
}
inline double __dadd_ru(double a, double b) { return sum_towards(a, b, HUGE_VAL); }
inline double __dadd_rd(double a, double b) { return sum_towards(a, b, -HUGE_VAL); }
inline int __double2hiint(double x) { return int(__builtin_bit_cast(int64_t, x) >> 32); }
inline int __double2loint(double x) { return int(__builtin_bit_cast(int64_t, x)); }
inline float __saturatef(float x) { return std::clamp(x, 0.0F, 1.0F); }
inline int __popc(uint32_t x) { return __builtin_popcount(x); }
inline int __ffs(uint32_t x) { return __builtin_ffs(x); }
inline int __clz(uint32_t x) { return x == 0 ? 32 : __builtin_clz(x); }
inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, int by) { return (uint64_t{high} << 32 | low) >> by; }
inline int __clzll(int64_t x) { return __builtin_clzll(x); }
inline int __ffsll(int64_t x) { return __builtin_ffsll(x); }
template <class A, class B>
std::common_type_t<A, B> min(A a, B b) {
  return a < b ? a : b;
}
template <class A, class B>
std::common_type_t<A, B> max(A a, B b) {
  return a > b ? a : b;
}
using std::sqrt, std::floor, std::ceil, std::trunc, std::rint, std::fabs, std::fma, std::ldexp, std::hypot;

// These are declared only so that headers compile.
int __byte_perm(int, int, int);
unsigned __vmins2(unsigned, unsigned), __vmaxs2(unsigned, unsigned), __vminu2(unsigned, unsigned),
    __vmaxu2(unsigned, unsigned);
// NOLINTEND
