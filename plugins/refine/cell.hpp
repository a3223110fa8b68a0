// The cells of a tree, on the CPU and the GPU alike. A cell of level n has the edge 2^n.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

inline constexpr int highest_level = 30;

/// Positions have three axes. An array with fewer has leading ones of length 1.
struct Triple {
  int32_t at[3];
};

/// A cell's child by its number in C order.
SLABFLOW_INLINE Triple child_of(Triple cell, int number) {
  return {{2 * cell.at[0] + (number >> 2), 2 * cell.at[1] + (number >> 1 & 1), 2 * cell.at[2] + (number & 1)}};
}

/// The cells of one level that hold elements.
struct CellGrid {
  Triple counts;

  SLABFLOW_INLINE CellGrid(Triple extents, int level)
      : counts{{((extents.at[0] - 1) >> level) + 1, ((extents.at[1] - 1) >> level) + 1,
                ((extents.at[2] - 1) >> level) + 1}} {}
  SLABFLOW_INLINE int32_t size() const { return counts.at[0] * counts.at[1] * counts.at[2]; }
  SLABFLOW_INLINE bool holds(Triple cell) const {
    return cell.at[0] < counts.at[0] && cell.at[1] < counts.at[1] && cell.at[2] < counts.at[2];
  }
  SLABFLOW_INLINE int32_t number_of(Triple cell) const {
    return (cell.at[0] * counts.at[1] + cell.at[1]) * counts.at[2] + cell.at[2];
  }
  SLABFLOW_INLINE Triple cell_of(int32_t number) const {
    const int32_t row = number / counts.at[2];
    return {{row / counts.at[1], row % counts.at[1], number - row * counts.at[2]}};
  }
};

enum CellFlag : uint32_t { holds_nan = 1, holds_tag = 2 };

/// What is known of the elements of a cell. It starts as the summary of no elements.
template <class Real>
struct alignas(16) Summary {
  Real low = bits_as<float>(0x7f800000U);  ///< NaN aside
  Real high = -bits_as<float>(0x7f800000U);
  double sum = -0.0;
  uint32_t leaves = 0;
  uint32_t flags = 0;

  static SLABFLOW_INLINE Summary of(Real x, bool tagged) {
    return {x, x, x, 1, (is_nan(x) ? holds_nan : 0U) | (tagged ? holds_tag : 0U)};
  }

  /// Children come in C order, which fixes the rounding of the sum.
  SLABFLOW_INLINE void absorb(const Summary& child) {
#ifdef __CUDA_ARCH__
    low = fmin(low, child.low);
    high = fmax(high, child.high);
#else
    low = child.low < low ? child.low : low;
    high = child.high > high ? child.high : high;
#endif
    sum += child.sum;
    leaves += child.leaves;
    flags |= child.flags;
  }
};

using Cell = Summary<double>;

struct Rule {
  double tolerance;
  bool by_tolerance;
  int32_t least_level;  ///< cells of this level or below never split
  int32_t root_level;

  template <class Real>
  SLABFLOW_INLINE bool splits(int level, const Summary<Real>& cell) const {
    const bool mixed = (cell.flags & holds_nan) != 0 && cell.low <= cell.high;
    const bool varies = mixed || static_cast<double>(cell.high) - static_cast<double>(cell.low) > tolerance;
    return level > least_level && ((by_tolerance && varies) || (cell.flags & holds_tag) != 0);
  }
};

/// Summarises a cell from its elements, which element(position) summarises. Leaves are counted only on request.
template <int Axes, int Level, bool Counts, class Real, class Element>
SLABFLOW_INLINE Summary<Real> summarise(const Rule& rule, Triple cell, const Element& element) {
  if constexpr (Level == 0) {
    return element(cell);
  } else {
    Summary<Real> summary;
#ifdef __CUDA_ARCH__
#pragma unroll Element::unrolled
#endif
    for (int child = 0; child < 1 << Axes; ++child)
      summary.absorb(summarise<Axes, Level - 1, Counts, Real>(rule, child_of(cell, child), element));
    if (!Counts || !rule.splits(Level, summary)) summary.leaves = lesser(summary.leaves, 1U);
    return summary;
  }
}

/// The level of the cells that a GPU thread summarises from their elements.
SLABFLOW_INLINE constexpr int brick_level_for(int axes) { return axes == 1 ? 5 : (axes == 2 ? 3 : 2); }

}  // namespace slabflow
