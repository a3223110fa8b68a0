#include "plugins/reduce/percentile.hpp"

namespace slabflow {

void Percentile::run_cpu(const Call& call) const {
  const SlicedBlock sliced = axes_.slice(call);
  if (axes_.folds()) return folding_.run_cpu(call, sliced);
  const DigitRound round = digit_round(call->round);
  with_type(dtype_, [&](auto zero) {
    using T = decltype(zero);
    sliced.for_each_slice([&](Index offset, Index place) {
      const RankSearch& search = reinterpret_cast<const RankSearch*>(call->carry)[place];
      const auto lower = static_cast<RankKey<T>>(search.prefixes[0]);
      const auto upper = static_cast<RankKey<T>>(search.prefixes[1]);
      sliced.for_each_row<T>(offset,
                             [=, counts = call->state + place * slice_words()](const T* row, Index step, Index length) {
                               for (Index i = 0; i < length; ++i)
                                 round.classify(row[i * step], lower, upper, [=](int word) { ++counts[word]; });
                             });
    });
  });
}

}  // namespace slabflow
