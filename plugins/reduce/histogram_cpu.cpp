#include "plugins/reduce/histogram.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

template <class T>
void widen_range(const T* row, Index step, Index length, int64_t* claims) {
  vectorized([=] {
    FiniteRange<T> range{};
    for (Index i = 0; i < length; ++i) range.include(row[i * step]);
    for (int i = 0; i < 2; ++i) claims[i] = static_cast<int64_t>(std::max<uint64_t>(claims[i], range.claims[i]));
  });
}

template <class T>
void count_row(const T* row, Index step, Index length, const Binning& binning, int64_t* counts) {
  constexpr Index piece_length = 256;
  constexpr int unsure = lowest<int>;
  vectorized([=] {
    std::array<int, piece_length> bins;
    for (Index done = 0; done < length; done += piece_length) {
      const Index count = std::min(piece_length, length - done);
      const T* piece = row + done * step;
      for (Index i = 0; i < count; ++i) {
        int bin = 0;
        bins[i] = binning.estimate(piece[i * step], bin) ? bin : unsure;
      }
      for (Index i = 0; i < count; ++i) {
        const int bin = bins[i] == unsure ? binning.locate(static_cast<double>(piece[i * step])) : bins[i];
        if (binning.holds(bin)) ++counts[bin];
      }
    }
  });
}

}  // namespace

void Counting::run_cpu(const Call& call) const {
  const SlicedBlock sliced = axes_.slice(call);
  with_type(dtype_, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    if (finds_range(call->round)) {
      return sliced.for_each_row<T>(
          0, [&](const T* row, Index step, Index length) { widen_range(row, step, length, call->state); });
    }
    const Binning bins = binning(call->carry);
    sliced.for_each_row<T>(
        0, [&](const T* row, Index step, Index length) { count_row(row, step, length, bins, call->state); });
  });
}

}  // namespace slabflow
