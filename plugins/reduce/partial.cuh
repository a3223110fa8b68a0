// Folds groups of frames into one, on the CPU and the GPU alike. Each element takes its frames in their order.
#pragma once

#include "plugins/reduce/ranking.hpp"
#include "slabflow/private/rows.cuh"

namespace slabflow {

enum class Partial { sum, least, greatest };

template <class T, Partial Kind, bool SkipNan>
struct PartialFold {
  using Result = Either<Kind == Partial::sum, double, T>;

  static SLABFLOW_INLINE Result first(T x) {
    return Kind == Partial::sum ? add(Result{0}, x) : static_cast<Result>(x);
  }  // NOLINT(bugprone-signed-char-misuse)

  static SLABFLOW_INLINE Result add(Result so_far, T x) {
    if constexpr (Kind == Partial::sum) {
      return so_far + (SkipNan && is_nan(x) ? 0 : static_cast<double>(x));
    } else {
      constexpr End end = Kind == Partial::least ? End::least : End::greatest;
      return claim_of(x, end, SkipNan) > claim_of(so_far, end, SkipNan) ? x : so_far;
    }
  }
};

/// The frames of one call.
struct Frames {
  int64_t count;
  int64_t stride;
  bool are_first;  ///< of their group, so that the result holds nothing yet
};

#ifdef __CUDACC__

/// The operands are the result and the first frame.
template <class T, Partial Kind, bool SkipNan, bool VectorOut, bool VectorIn, int Axes>
__device__ __forceinline__ void fold_frames(const Operands<2>& operands, const GroupPlace<Axes>& at,
                                            const Frames& frames) {
  using Fold = PartialFold<T, Kind, SkipNan>;
  using Result = typename Fold::Result;
  Operand frame = operands.of[1];
  Group<Result> results{};
  if (!frames.are_first) results = load_group<Result, false>(operands.of[0], at);
#pragma unroll 8
  for (int number = 0; number < frames.count; ++number, frame.data += frames.stride * sizeof(T)) {
    const Group<T> terms = load_group<T, VectorIn>(frame, at);
    for (int i = 0; i < group_size; ++i)
      results.at[i] =
          number == 0 && frames.are_first ? Fold::first(terms.at[i]) : Fold::add(results.at[i], terms.at[i]);
  }
  store_group<Result, VectorOut>(operands.of[0], at, results);
}

#endif

}  // namespace slabflow
