// Copies boxes in host memory, also where that transposes them.
#include <cstring>

#include "core/base/view.hpp"
#include "slabflow/private/rows.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

/// Two axes of a copy. Rows are contiguous in the target, and columns in the source.
struct Plane {
  Index rows;
  Index columns;
  Index from_column;  ///< the distance between columns in the source
  Index to_row;       ///< the distance between rows in the target
};

/// The channels of pixels go to planes of their own, or come from them. A fixed count lets the compiler use shuffles.
template <Index Channels, class Word>
bool try_channels(const Word* __restrict from, Word* __restrict to, const Plane& plane) {
  if (plane.rows == Channels && plane.from_column == Channels) {
    vectorized([=] {
#pragma omp simd
      for (Index i = 0; i < plane.columns; ++i) {
        for (Index channel = 0; channel < Channels; ++channel)
          to[channel * plane.to_row + i] = from[i * Channels + channel];
      }
    });
    return true;
  }
  if (plane.columns != Channels || plane.to_row != Channels) return false;
  vectorized([=] {
#pragma omp simd
    for (Index i = 0; i < plane.rows; ++i) {
      for (Index channel = 0; channel < Channels; ++channel)
        to[i * Channels + channel] = from[channel * plane.from_column + i];
    }
  });
  return true;
}

/// Squares pass through a buffer, since the rows of both sides may compete for the same sets of the cache.
template <class Word>
void turn(const Word* from, Word* to, const Plane& plane) {
  if (try_channels<2>(from, to, plane) || try_channels<3>(from, to, plane) || try_channels<4>(from, to, plane)) return;
  constexpr Index edge = 32;
  std::array<std::array<Word, edge>, edge> square;
  for (Index left = 0; left < plane.columns; left += edge) {
    const Index columns = std::min(edge, plane.columns - left);
    for (Index top = 0; top < plane.rows; top += edge) {
      const Index rows = std::min(edge, plane.rows - top);
      for (Index j = 0; j < columns; ++j) {
        for (Index i = 0; i < rows; ++i) square[i][j] = from[(left + j) * plane.from_column + top + i];
      }
      for (Index i = 0; i < rows; ++i) {
        Word* row = to + (top + i) * plane.to_row + left;
        if (columns == edge) std::memcpy(row, square[i].data(), sizeof(square[i]));
        if (columns < edge) std::copy_n(square[i].data(), columns, row);
      }
    }
  }
}

/// The axis that is contiguous in the source of a copy that transposes, or else -1.
int turned_axis(const RowWalk& walk) {
  for (int axis = 0; walk.step(1) == 1 && std::abs(walk.step(0)) > 1 && axis + 1 < walk.axes(); ++axis) {
    if (walk.operands()[0].strides[axis] == 1) return axis;
  }
  return -1;
}

template <class Word>
void copy_words(const Word* from, Word* to, const RowWalk& walk) {
  const Index length = walk.row_length();
  const Index from_step = walk.step(0);
  const Index to_step = walk.step(1);
  if (const int axis = turned_axis(walk); axis >= 0) {
    const Plane plane{walk.extent(axis), length, from_step, walk.operands()[1].strides[axis]};
    Coords others;
    for (int other = 0; other + 1 < walk.axes(); ++other) others.push_back(other == axis ? 1 : walk.extent(other));
    const RowWalk planes(others.data(), others.size(), walk.operands());
    return planes.for_each_row([&](const Index* offsets) {
      for (Index i = 0; i < planes.row_length(); ++i)
        turn(from + offsets[0] + i * planes.step(0), to + offsets[1] + i * planes.step(1), plane);
    });
  }
  walk.for_each_row([&](const Index* offsets) {
    const Word* source = from + offsets[0];
    Word* target = to + offsets[1];
    if (from_step == 1 && to_step == 1) {
      std::memcpy(target, source, length * sizeof(Word));
    } else if (from_step == -1 && to_step == 1) {
      std::reverse_copy(source - length + 1, source + 1, target);
    } else {
      for (Index i = 0; i < length; ++i) target[i * to_step] = source[i * from_step];
    }
  });
}

}  // namespace

void copy_on_host(const View& from, const View& to) {
  if (to.box.empty()) return;
  std::vector<Operand> operands(2);
  std::ranges::copy(from.strides, operands[0].strides);
  std::ranges::copy(to.strides, operands[1].strides);
  const RowWalk walk(to.box.shape().data(), to.box.axes(), std::move(operands));
  with_word(to.dtype, [&](auto zero) {
    using Word = decltype(zero);
    copy_words(reinterpret_cast<const Word*>(from.data), reinterpret_cast<Word*>(to.data), walk);
  });
}

}  // namespace slabflow
