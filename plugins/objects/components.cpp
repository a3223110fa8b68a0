#include "plugins/objects/components.hpp"

#include <bit>
#include <numeric>

#include "plugins/objects/disjoint_sets.hpp"
#include "slabflow/private/rows.cuh"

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
         element_count(edges.data(), connectivity.ndim - 1) * Index{sizeof(uint32_t)} + alignment_bytes;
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
  runs_.reserve(runs);
  owners_.reserve(runs);
  firsts_.reserve(runs);
  values_.reserve(runs);
}

template <class T>
void TileComponents::add_runs(const T* row, uint32_t length, bool of_zeros) {
  for (uint32_t start = 0; start < length; start += 64) {
    const uint32_t count = std::min(length - start, 64U);
    uint64_t bits = (nonzero_bits(row + start, count) ^ (of_zeros ? ~uint64_t{0} : 0)) & ~uint64_t{0} >> (64 - count);
    for (; !rows_connect_ && bits != 0; bits &= bits - 1)
      runs_.push_back({start + std::countr_zero(bits), start + std::countr_zero(bits) + 1});
    uint64_t begins = bits & ~(bits << 1);
    uint64_t lasts = bits & ~(bits >> 1);
    if ((bits & 1) != 0 && runs_.size() > row_starts_.back() && runs_.back().end == start) {
      runs_.back().end += std::countr_zero(lasts) + 1;
      begins &= begins - 1;
      lasts &= lasts - 1;
    }
    for (; begins != 0; begins &= begins - 1, lasts &= lasts - 1)
      runs_.push_back({start + std::countr_zero(begins), start + std::countr_zero(lasts) + 1});
  }
  row_starts_.push_back(static_cast<uint32_t>(runs_.size()));
}

void TileComponents::join_rows(Index row, Index earlier, bool is_diagonal) {
  const DisjointSets sets{owners_};
  const uint32_t slack = is_diagonal ? 1 : 0;
  const uint32_t own_end = row_starts_[row + 1];
  const uint32_t other_end = row_starts_[earlier + 1];
  // Whether two runs touch is hard to predict, so a batch of pairs is listed with no branch before it is joined.
  std::array<std::array<uint32_t, 2>, 64> pairs;
  for (uint32_t own = row_starts_[row], other = row_starts_[earlier]; own < own_end && other < other_end;) {
    size_t count = 0;
    while (own < own_end && other < other_end && count < pairs.size()) {
      const Run a = runs_[own];
      const Run b = runs_[other];
      pairs[count] = {own, other};
      count += static_cast<size_t>(std::max(a.begin, b.begin) < std::min(a.end, b.end) + slack);
      own += static_cast<uint32_t>(a.end <= b.end);
      other += static_cast<uint32_t>(b.end <= a.end);
    }
    for (size_t i = 0; i < count; ++i) sets.join(pairs[i][0], pairs[i][1]);
  }
}

void TileComponents::find(const Block& tile, bool of_zeros) {
  const int last = tile.ndim - 1;
  box_ = PointBox::within(tile);
  runs_.clear();
  row_starts_.assign(1, 0);
  with_type(tile.dtype, [&](auto zero) {
    box_.rows().for_each([&](const Point& at) {
      add_runs(element_at<const Stored<decltype(zero)>>(tile, at), static_cast<uint32_t>(tile.shape[last]), of_zeros);
    });
  });
  owners_.resize(runs_.size());
  std::iota(owners_.begin(), owners_.end(), 0);
  Index row = -1;
  box_.rows().for_each([&](const Point& at) {
    ++row;
    if (row_starts_[row] == row_starts_[row + 1]) return;
    for (const auto& [step, is_diagonal] : earlier_rows_) {
      bool is_inside = true;
      for (int axis = 0; axis < last; ++axis)
        is_inside = is_inside && at[axis] + step[axis] >= 0 && at[axis] + step[axis] < tile.shape[axis];
      if (is_inside) join_rows(row, row + flat_index(step, tile.shape, last), is_diagonal);
    }
  });
  number_components(tile);
}

void TileComponents::number_components(const Block& tile) {
  firsts_.clear();
  const Index corner = flat_index(point_of(tile.origin, tile.ndim), tile.global_shape, tile.ndim);
  const uint32_t* row = row_starts_.data();
  box_.rows().for_each([&](const Point& at) {
    const Index start = corner + flat_index(at, tile.global_shape, tile.ndim);
    // A parent comes before its child, and so has its component already.
    for (uint32_t i = row[0], end = row[1]; i < end; ++i) {
      const uint32_t parent = owners_[i];
      owners_[i] = parent == i ? static_cast<uint32_t>(firsts_.size()) : owners_[parent];
      if (parent == i) firsts_.push_back(start + runs_[i].begin);
    }
    ++row;
  });
  values_.assign(firsts_.size(), 0);
}

}  // namespace slabflow
