#include "plugins/filter/ranks.hpp"

#include <bit>

#include "plugins/filter/keys.hpp"
#include "plugins/filter/window_kernel.hpp"

namespace slabflow {
namespace {

/// What every GPU from sm_75 on can give a thread block.
constexpr Index most_shared_bytes = 64 << 10;
constexpr int most_masks = 64;

/// One tile on the CPU, with masks of 64 bits.
template <class Key>
class CpuTile {
 public:
  CpuTile(const RankTiles& tiles, const Offset& extents, void* scratch)
      : tiles_(tiles),
        extents_(extents),
        sorted_(static_cast<Ranked<Key>*>(scratch)),
        masks_(reinterpret_cast<uint64_t*>(sorted_ + tiles.padded)) {
    for (int axis = 0; axis < tiles.axes; ++axis) around_.at(axis) = extents.at(axis) + tiles.sizes[axis] - 1;
  }

  void sort(const Key* corner, const Block& input) {
    for_each_offset(around_.data(), tiles_.axes, [&](const Offset& at) {
      sorted_[count_] = {corner[offset_in(input, at)], count_};
      ++count_;
    });
    std::sort(sorted_, sorted_ + count_, [](const auto& a, const auto& b) { return a.key < b.key; });
    words_ = static_cast<int>(ceil_div(count_, 64));
  }

  void mark() {
    std::fill_n(masks_, tiles_.masks * words_, 0);
    for (int rank = 0; rank < count_; ++rank) {
      for (int axis = tiles_.axes - 1, rest = sorted_[rank].index; axis >= 0; rest /= around_.at(axis--)) {
        const int position = rest % around_.at(axis);
        mask(axis, std::max(position - tiles_.sizes[axis] + 1, 0))[rank / 64] ^= uint64_t{1} << rank % 64;
        if (position + 1 < extents_.at(axis)) mask(axis, position + 1)[rank / 64] ^= uint64_t{1} << rank % 64;
      }
    }
    for (int axis = 0; axis < tiles_.axes; ++axis) {
      uint64_t* masks = mask(axis, 0);
      for (int i = words_; i < extents_.at(axis) * words_; ++i) masks[i] ^= masks[i - words_];
    }
  }

  Key median(const Offset& at) const {
    int before = tiles_.median;
    for (int word = 0;; ++word) {
      uint64_t bits = ~uint64_t{0};
      for (int axis = 0; axis < tiles_.axes; ++axis) bits &= mask(axis, at[axis])[word];
      if (std::popcount(bits) <= before) {
        before -= std::popcount(bits);
        continue;
      }
      for (; before > 0; --before) bits &= bits - 1;
      return sorted_[64 * word + std::countr_zero(bits)].key;
    }
  }

 private:
  uint64_t* mask(int axis, int position) const { return masks_ + Index{tiles_.first_mask[axis] + position} * words_; }

  const RankTiles& tiles_;
  Offset extents_;
  Offset around_{};
  Ranked<Key>* sorted_;
  uint64_t* masks_;
  int32_t count_ = 0;
  int words_ = 0;
};

}  // namespace

RankMedian::RankMedian(const Array& input, const Reach& window) : dtype_(input.dtype), window_(window) {
  tiles_.axes = input.ndim;
  tiles_.median = static_cast<int32_t>(window.volume() / 2);
  tiles_.padded = static_cast<int32_t>(std::bit_ceil<size_t>(std::max<Index>(3 * window.volume(), 1024)));
  std::fill_n(tiles_.tile, max_axes, 1);
  for (int axis = 0; axis < max_axes; ++axis) tiles_.sizes[axis] = window.size(axis);
  // The tile grows along each windowed axis in turn, while its elements and its masks fit.
  tiles_.masks = input.ndim;
  Index elements = window.volume();
  for (bool grows = true; grows;) {
    grows = false;
    for (int axis = 0; axis < input.ndim && tiles_.masks < most_masks; ++axis) {
      const Index more = elements + elements / (tiles_.tile[axis] + window.size(axis) - 1);
      if (window.size(axis) == 1 || more > tiles_.padded) continue;
      elements = more;
      ++tiles_.tile[axis];
      ++tiles_.masks;
      grows = true;
    }
  }
  for (int axis = 1; axis < input.ndim; ++axis)
    tiles_.first_mask[axis] = tiles_.first_mask[axis - 1] + tiles_.tile[axis - 1];
}

Index RankMedian::scratch_bytes() const {
  const Index entry = with_type(dtype_, [](auto zero) { return Index{sizeof(Ranked<OrderKey<decltype(zero)>>)}; });
  return tiles_.padded * entry + Index{tiles_.padded} / 8 * tiles_.masks;
}

Index RankMedian::tile_count(const Index* shape) const {
  Index count = 1;
  for (int axis = 0; axis < tiles_.axes; ++axis) count *= ceil_div(shape[axis], tiles_.tile[axis]);
  return count;
}

Index RankMedian::blocks_with_global_scratch(const Index* shape) const {
  constexpr Index most_blocks = 256;
  constexpr Index most_bytes = 256 << 20;
  return std::clamp<Index>(std::min(tile_count(shape), most_bytes / scratch_bytes()), 1, most_blocks);
}

Index RankMedian::workspace_bytes(const Index* shape, bool on_gpu) const {
  if (!on_gpu) return Workspace::bytes_for(scratch_bytes());
  return scratch_bytes() <= most_shared_bytes ? 0 : scratch_bytes() * blocks_with_global_scratch(shape);
}

void RankMedian::run_cpu(const Block& output, const Block& input, Workspace workspace) const {
  void* scratch = workspace.take(scratch_bytes());
  const Block corner = grown(input, window_);
  Offset counts{};
  for (int axis = 0; axis < output.ndim; ++axis)
    counts.at(axis) = static_cast<int>(ceil_div(output.shape[axis], tiles_.tile[axis]));
  with_key_type(output.dtype, [&](auto zero) {
    using Key = decltype(zero);
    for_each_offset(counts.data(), output.ndim, [&](Offset first) {
      Offset extents{};
      for (int axis = 0; axis < output.ndim; ++axis) {
        first.at(axis) *= tiles_.tile[axis];
        extents.at(axis) = static_cast<int>(std::min<Index>(tiles_.tile[axis], output.shape[axis] - first.at(axis)));
      }
      CpuTile<Key> tile(tiles_, extents, scratch);
      tile.sort(static_cast<const Key*>(corner.data) + offset_in(corner, first), corner);
      tile.mark();
      vectorized([&, results = static_cast<Key*>(output.data) + offset_in(output, first)] {
        for_each_offset(extents.data(), output.ndim,
                        [&](const Offset& at) { results[offset_in(output, at)] = tile.median(at); });
      });
    });
  });
}

void RankMedian::run_cuda(const Call& call) const {
  const Block& output = call.output();
  const bool shared = scratch_bytes() <= most_shared_bytes;
  RankLaunch launch{tiles_,
                    operand_of(grown(call.input(), window_)),
                    operand_of(output),
                    {},
                    static_cast<uint32_t>(tile_count(output.shape)),
                    static_cast<char*>(call->workspace),
                    scratch_bytes()};
  std::copy_n(output.shape, output.ndim, launch.extents);
  const CudaKernel kernel{filter_headers,
                          kernel_source("plugins/filter/ranks.cuh", joined(rank_threads, ", 2"), "ranks",
                                        "const __grid_constant__ RankLaunch launch",
                                        joined("rank_tiles<", dtype_, ", ", shared, ">(launch);")),
                          "ranks",
                          {shared ? launch.count : blocks_with_global_scratch(output.shape), 1, 1},
                          {rank_threads, 1, 1},
                          shared ? scratch_bytes() : 0};
  call.launch(kernel, &launch);
}

}  // namespace slabflow
