#include "plugins/reduce/folding.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

/// The number of slices that are folded together. It is large if they are neighbours in memory, and otherwise small
/// enough for the cache's ways.
constexpr Index most_abreast = 256;
constexpr Index abreast_if_apart = 4;

template <class Folder, class T>
void fold_pass(const FoldOptions& options, const SlicedBlock& sliced, Index offset, Folder* folders, Index count) {
  sliced.for_each_row<T>(offset, [&](const T* row, Index step, Index length) {
    vectorized([=, apart = sliced.across.step(0)] {
      for (Index i = 0; i < length; ++i) {
        if (apart == 1) {
          for (Index j = 0; j < count; ++j) folders[j].add(options, row[i * step + j]);
        } else {
          for (Index j = 0; j < count; ++j) folders[j].add(options, row[i * step + j * apart]);
        }
      }
    });
  });
}

template <class Folder, class T>
void fold_slices(const FoldOptions& options, const SlicedBlock& sliced, const Block& output) {
  const RowWalk& across = sliced.across;
  const Index abreast = across.step(0) == 1 ? most_abreast : abreast_if_apart;
  std::vector<Folder> folders;
  across.for_each_row([&](const Index* offsets) {
    for (Index done = 0; done < across.row_length(); done += abreast) {
      const Index count = std::min(abreast, across.row_length() - done);
      const Index first = offsets[0] + done * across.step(0);
      folders.assign(count, {});
      fold_pass<Folder, T>(options, sliced, first, folders.data(), count);
      // Where only some slices need another pass, they take it alone.
      std::vector<Index> again;
      for (Index j = 0; j < count; ++j) {
        if (folders[j].next_pass(options)) again.push_back(j);
      }
      if (std::ssize(again) == count) {
        fold_pass<Folder, T>(options, sliced, first, folders.data(), count);
        again.clear();
      }
      for (const Index j : again) fold_pass<Folder, T>(options, sliced, first + j * across.step(0), &folders[j], 1);
      for (Index j = 0; j < count; ++j) {
        if constexpr (requires { folders[j].has_failed(); }) {
          if (folders[j].has_failed()) throw std::runtime_error(Folding::failure_of(options.fold));
        }
        put(output.data, output.dtype, sliced.first_place + offsets[1] + (done + j) * across.step(1),
            folders[j].result(options));
      }
    }
  });
}

template <class T>
double percentile_of(const FoldOptions& options, const SlicedBlock& sliced, Index offset, uint64_t* keys) {
  Index numbers = 0;
  bool undefined = false;
  sliced.for_each_row<T>(offset, [&](const T* row, Index step, Index length) {
    for (Index i = 0; i < length; ++i) {
      undefined = undefined || (is_nan(row[i * step]) && !options.skip_nan);
      if (!is_nan(row[i * step])) keys[numbers++] = rank_key(row[i * step]);
    }
  });
  if (undefined || numbers == 0) return quiet_nan<double>();
  const Straddle straddle(options.number, numbers);
  std::nth_element(keys, keys + straddle.lower, keys + numbers);
  const uint64_t upper = *std::min_element(keys + straddle.upper, keys + numbers);
  return straddle.join(static_cast<double>(from_rank_key<T>(keys[straddle.lower])),
                       static_cast<double>(from_rank_key<T>(upper)));
}

}  // namespace

void Folding::run_cpu(const Call& call, const SlicedBlock& sliced) const {
  const Block& output = call.output();
  with_type(call.input().dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    switch (options.fold) {
      case Fold::whole_sum:
        if constexpr (!is_float<T>) fold_slices<WholeSumFold<T>, T>(options, sliced, output);
        return;
      case Fold::sum:
      case Fold::mean: return fold_slices<RealSumFold<T>, T>(options, sliced, output);
      case Fold::var:
      case Fold::std: return fold_slices<SpreadFold<T>, T>(options, sliced, output);
      case Fold::norm: return fold_slices<NormFold<T>, T>(options, sliced, output);
      case Fold::least:
      case Fold::greatest: return fold_slices<ExtremeFold<T>, T>(options, sliced, output);
      case Fold::place_of_least:
      case Fold::place_of_greatest: return fold_slices<PlaceFold<T>, T>(options, sliced, output);
      case Fold::percentile:
        return sliced.for_each_slice([&](Index offset, Index place) {
          put(output.data, output.dtype, place,
              percentile_of<T>(options, sliced, offset, static_cast<uint64_t*>(call->workspace)));
        });
    }
  });
}

}  // namespace slabflow
