// Running sums. Each line is added up in its own order by one thread, so both back ends give the same bits.
#pragma once

#include "plugins/order/lines.cuh"

namespace slabflow {

template <class T>
struct RunningSum {
  using Result = Either<is_float<T>, T, int64_t>;
  using Wide = Either<is_float<T>, double, int64_t>;

  /// It starts at -0, since adding +0 would turn a first term of -0 into +0.
  Wide sum = static_cast<Wide>(-0.0);

  SLABFLOW_INLINE void begin(const Lines& lines, uint32_t line) {
    if (lines.start.data != nullptr) sum = *lines.first<const Wide>(lines.start, line);
  }
  SLABFLOW_INLINE void give_total(const Lines& lines, uint32_t line) const { *lines.first<Wide>(lines.to, line) = sum; }

  template <class Term>
  SLABFLOW_INLINE Result add(Term term) {
    sum = wrapping_add(sum, static_cast<Wide>(term));  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
    return static_cast<Result>(sum);
  }
};

inline constexpr int cumsum_threads = 128;

#ifdef __CUDACC__

// With `Totals`, a line's length is a multiple of 32, and it gives only its last sum.

/// For lines that lie side by side, so that neighbouring threads read neighbouring elements.
template <class T, bool Totals>
__device__ void sum_columns(const Lines& lines) {
  using Result = typename RunningSum<T>::Result;
  constexpr uint32_t batch = 16;
  const uint32_t line = blockIdx.x * cumsum_threads + threadIdx.x;
  if (line >= lines.count) return;
  const T* from = lines.first<const T>(lines.from, line);
  Result* to = lines.first<Result>(lines.to, line);
  RunningSum<T> running;
  running.begin(lines, line);
  uint32_t done = 0;
  for (; done + batch <= lines.length; done += batch) {
    T terms[batch];
#pragma unroll
    for (uint32_t i = 0; i < batch; ++i, from += lines.from.step) terms[i] = *from;
#pragma unroll
    for (uint32_t i = 0; i < batch; ++i, to += lines.to.step) {
      const Result sum = running.add(terms[i]);
      if constexpr (!Totals) *to = sum;
    }
  }
  for (; done < lines.length; ++done, from += lines.from.step, to += lines.to.step) *to = running.add(*from);
  if constexpr (Totals) running.give_total(lines, line);
}

/// For contiguous lines. A warp takes 32 of them, and turns each square of elements in shared memory.
template <class T, bool Totals>
__device__ void sum_rows(const Lines& lines) {
  using Result = typename RunningSum<T>::Result;
  constexpr uint32_t edge = 32;
  __shared__ Result squares[cumsum_threads][edge + 1];
  __shared__ const T* sources[cumsum_threads];
  __shared__ Result* targets[cumsum_threads];
  const uint32_t lane = threadIdx.x % edge;
  const uint32_t top = threadIdx.x - lane;
  const uint32_t first_line = blockIdx.x * cumsum_threads + top;
  if (first_line >= lines.count) return;
  // Past the last line, threads do that one again.
  const uint32_t line = lesser(first_line + lane, lines.count - 1);
  sources[threadIdx.x] = lines.first<const T>(lines.from, line);
  targets[threadIdx.x] = lines.first<Result>(lines.to, line);
  __syncwarp();
  RunningSum<T> running;
  running.begin(lines, line);
  for (uint32_t along = lane; along - lane < lines.length; along += edge) {
    const uint32_t inside = lesser(along, lines.length - 1);
    T terms[edge];
#pragma unroll
    for (uint32_t row = 0; row < edge; ++row) terms[row] = sources[top + row][inside];
#pragma unroll
    for (uint32_t row = 0; row < edge; ++row) squares[top + row][lane] = static_cast<Result>(terms[row]);
    __syncwarp();
#pragma unroll
    for (uint32_t i = 0; i < edge; ++i) squares[threadIdx.x][i] = running.add(squares[threadIdx.x][i]);
    __syncwarp();
    if (!Totals && along < lines.length) {
#pragma unroll
      for (uint32_t row = 0; row < edge; ++row) targets[top + row][along] = squares[top + row][lane];
    }
    __syncwarp();
  }
  if constexpr (Totals) running.give_total(lines, line);
}

#endif

}  // namespace slabflow
