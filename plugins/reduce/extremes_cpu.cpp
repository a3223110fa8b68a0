#include "plugins/reduce/extremes.cuh"
#include "plugins/reduce/extremes.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
uint64_t greatest_claim(const T* row, Index step, Index length, End end, bool skip_nan) {
  uint64_t result = 0;
  vectorized([=, &result] {
    using Claim = RankKey<T>;
    const Claim flip = end == End::greatest ? 0 : ~Claim{0};
    const Claim of_nan = skip_nan ? 0 : ~Claim{0};
    const auto claim = [=](T x) { return is_nan(x) ? of_nan : rank_key(x) ^ flip; };
    Claim best = 0;
    if (step == 1) {
      for (Index i = 0; i < length; ++i) best = greater(best, claim(row[i]));
    } else {
      for (Index i = 0; i < length; ++i) best = greater(best, claim(row[i * step]));
    }
    result = best;
  });
  return result;
}

}  // namespace

void Extreme::run_cpu(const Call& call) const {
  const SlicedBlock sliced = axes_.slice(call);
  if (axes_.folds()) return folding().run_cpu(call, sliced);
  with_type(dtype_, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    sliced.for_each_slice([&](Index offset, Index place) {
      sliced.for_each_row<T>(offset, [&](const T* row, Index step, Index length) {
        call->state[place] =
            std::max(call->state[place], word_of_claim(greatest_claim(row, step, length, end_, skip_nan_)));
      });
    });
  });
}

void Place::run_cpu(const Call& call) const {
  if (lines_) return folding().run_cpu(call, lines_->slice(call));
  constexpr Index piece_length = 1024;
  const SlicedBlock sliced = slice(call);
  const RowWalk& walk = sliced.within;
  auto& best = *reinterpret_cast<Claimant*>(call->state);
  with_type(input_.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    walk.for_each_row([&](const Index* offsets) {
      const T* row = static_cast<const T*>(call.input().data) + offsets[0];
      const auto index = [&](Index i) { return sliced.first_place + offsets[1] + i * walk.step(1); };
      for (Index first = 0; first < walk.row_length(); first += piece_length) {
        const Index end = std::min(first + piece_length, walk.row_length());
        // Only a piece that could win is searched.
        const T extreme =
            from_claim<T>(greatest_claim(row + first * walk.step(0), walk.step(0), end - first, end_, skip_nan_), end_);
        if (Claimant::merge(Claimant::of(extreme, index(first), end_, skip_nan_), best).inverted_index ==
            best.inverted_index)
          continue;
        for (Index i = first; i < end; ++i)
          best = Claimant::merge(best, Claimant::of(row[i * walk.step(0)], index(i), end_, skip_nan_));
      }
    });
  });
}

}  // namespace slabflow
