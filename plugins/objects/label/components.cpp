#include "plugins/objects/label/components.hpp"

#include <bit>
#include <numeric>

#include "plugins/objects/label/disjoint_sets.hpp"
#include "slabflow/private/rows.cuh"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

/// Bit i is set if element i is not zero. There are up to 64 elements.
template <class T>
uint64_t nonzero_bits(const T* elements, uint32_t count) {
  std::array<uint8_t, 64> flags{};
  if (count == flags.size()) {
    for (size_t i = 0; i < flags.size(); ++i) flags[i] = elements[i] != T{0} ? 1 : 0;
  } else {
    for (size_t i = 0; i < count; ++i) flags[i] = elements[i] != T{0} ? 1 : 0;
  }
  uint64_t bits = 0;
  // The product gathers the lowest bits of eight bytes in its highest byte.
  for (int shift = 0; const uint64_t eight : std::bit_cast<std::array<uint64_t, 8>>(flags))
    bits |= (eight * 0x0102040810204080ULL) >> 56 << std::exchange(shift, shift + 8);
  return bits;
}

}  // namespace

Index TileComponents::most_runs(const Connectivity& connectivity, const Point& edges) {
  const int last = connectivity.ndim - 1;
  return element_count(edges.data(), last) * ceil_div(edges[last], connectivity.axes[last] ? 2 : 1);
}

Index TileComponents::workspace_bytes(const Connectivity& connectivity, const Point& edges) {
  constexpr Index alignment_bytes = 64;
  return most_runs(connectivity, edges) * Index{sizeof(Run) + sizeof(uint32_t) + 2 * sizeof(Index)} +
         element_count(edges.data(), connectivity.ndim - 1) *
             (Index{sizeof(uint32_t)} + ceil_div(edges[connectivity.ndim - 1], 64) * Index{sizeof(Word)}) +
         alignment_bytes;
}

TileComponents::TileComponents(const Connectivity& connectivity, const Point& edges, void* workspace)
    : rows_connect_(connectivity.axes[connectivity.ndim - 1]),
      memory_(workspace, workspace_bytes(connectivity, edges)) {
  const int last = connectivity.ndim - 1;
  for (const Point& step : connectivity.steps()) {
    if (step < Point{} && step[last] == 0)
      earlier_rows_.push_back({step, rows_connect_ && axes_moved(step) < connectivity.order});
  }
  const Index runs = most_runs(connectivity, edges);
  row_starts_.reserve(element_count(edges.data(), last) + 1);
  words_.reserve(element_count(edges.data(), last) * ceil_div(edges[last], 64));
  runs_.reserve(runs);
  owners_.reserve(runs);
  firsts_.reserve(runs);
  values_.reserve(runs);
}

template <class T>
void TileComponents::add_runs(const T* row, uint32_t length, bool of_zeros) {
  uint64_t carry = 0;
  for (uint32_t start = 0; start < length; start += 64) {
    const uint32_t count = std::min(length - start, 64U);
    const uint64_t bits =
        (nonzero_bits(row + start, count) ^ (of_zeros ? ~uint64_t{0} : 0)) & ~uint64_t{0} >> (64 - count);
    uint64_t begins = rows_connect_ ? bits & ~(bits << 1 | carry) : bits;
    uint64_t lasts = rows_connect_ ? bits & ~(bits >> 1) : bits;
    words_.push_back({bits, begins, static_cast<uint32_t>(runs_.size())});
    if ((bits & ~begins & 1) != 0) {
      runs_.back().end += std::countr_zero(lasts) + 1;
      lasts &= lasts - 1;
    }
    for (; begins != 0; begins &= begins - 1, lasts &= lasts - 1)
      runs_.push_back({start + std::countr_zero(begins), start + std::countr_zero(lasts) + 1});
    carry = bits >> 63;
  }
  row_starts_.push_back(static_cast<uint32_t>(runs_.size()));
}

void TileComponents::join_rows(const Word* row, const Word* earlier, Index words, bool is_diagonal) {
  const DisjointSets sets{owners_};
  // Two runs touch where one begins beside the other, or if they are diagonal, just after it.
  const auto reached = [&](const Word* word, Index i) {
    return word[i].bits | (is_diagonal ? word[i].bits << 1 | (i > 0 ? word[i - 1].bits >> 63 : 0) : 0);
  };
  for (Index i = 0; i < words; ++i) {
    uint64_t touches = (row[i].begins & reached(earlier, i)) | (earlier[i].begins & reached(row, i));
    for (; touches != 0; touches &= touches - 1) {
      const uint64_t so_far = touches ^ (touches - 1);
      sets.join(row[i].runs_before + std::popcount(row[i].begins & so_far) - 1,
                earlier[i].runs_before + std::popcount(earlier[i].begins & so_far) - 1);
    }
  }
}

void TileComponents::find(const Block& tile, bool of_zeros) {
  const int last = tile.ndim - 1;
  box_ = PointBox::within(tile);
  runs_.clear();
  row_starts_.assign(1, 0);
  words_.clear();
  const Index length = tile.shape[last];
  with_type(tile.dtype, [&](auto zero) {
    using T = Stored<decltype(zero)>;
    // The rows of a tile lie too far apart for the processor to fetch them of its own accord.
    const Index ahead = last > 0 && length <= 4096 ? 8 * tile.strides[last - 1] : 0;
    vectorized([&] {
      box_.rows().for_each([&](const Point& at) {
        const T* row = element_at<const T>(tile, at);
        for (Index i = 0; ahead > 0 && i < length; i += 64 / sizeof(T)) __builtin_prefetch(row + ahead + i);
        add_runs(row, static_cast<uint32_t>(length), of_zeros);
      });
    });
  });
  owners_.resize(runs_.size());
  std::iota(owners_.begin(), owners_.end(), 0);
  vectorized([&, words = ceil_div(length, 64)] {
    Index row = -1;
    box_.rows().for_each([&](const Point& at) {
      ++row;
      if (row_starts_[row] == row_starts_[row + 1]) return;
      for (const auto& [step, is_diagonal] : earlier_rows_) {
        bool is_inside = true;
        for (int axis = 0; axis < last; ++axis)
          is_inside = is_inside && at[axis] + step[axis] >= 0 && at[axis] + step[axis] < tile.shape[axis];
        if (is_inside)
          join_rows(&words_[row * words], &words_[(row + flat_index(step, tile.shape, last)) * words], words,
                    is_diagonal);
      }
    });
  });
  number_components(tile);
}

void TileComponents::number_components(const Block& tile) {
  firsts_.resize(runs_.size());
  uint32_t count = 0;
  const Index corner = flat_index(point_of(tile.origin, tile.ndim), tile.global_shape, tile.ndim);
  const uint32_t* row = row_starts_.data();
  box_.rows().for_each([&](const Point& at) {
    const Index start = corner + flat_index(at, tile.global_shape, tile.ndim);
    // A parent comes before its child, and so has its component already. A root takes the next one.
    for (uint32_t i = row[0], end = row[1]; i < end; ++i) {
      const uint32_t parent = owners_[i];
      owners_[i] = count;
      owners_[i] = owners_[parent];
      firsts_[count] = start + runs_[i].begin;
      count += parent == i ? 1 : 0;
    }
    ++row;
  });
  firsts_.resize(count);
  values_.assign(count, 0);
}

}  // namespace slabflow
