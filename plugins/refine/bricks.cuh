// The one read of the whole block: each thread summarises a brick, which is a small cell.
#pragma once

#include "plugins/refine/cell.hpp"
#include "slabflow/private/rows.cuh"

namespace slabflow {

inline constexpr int brick_threads = 128;

struct Bricks {
  Operand input;
  Operand tags;
  Triple extents;
  Rule rule;
  Cell* cells;
  Cell* parents;  ///< of the next level, if the roots are larger than bricks
};

/// The thread blocks that summarise the bricks of this level.
SLABFLOW_INLINE uint32_t brick_blocks(Triple extents, int axes, int level) {
  return (CellGrid(extents, level + 1).size() - 1) / (brick_threads >> axes) + 1;
}

#ifdef __CUDACC__

template <class T>
using RealFor = Either<(digits<T> <= digits<float>), float, double>;

template <class T>
__device__ __forceinline__ const T* address_of(const Operand& operand, Triple at) {
  return reinterpret_cast<const T*>(operand.data) + at.at[0] * operand.strides[0] + at.at[1] * operand.strides[1] +
         at.at[2];
}

/// Elements in memory, some of which may lie outside the block.
template <class T, bool Tagged>
struct StoredElements {
  static constexpr int unrolled = 1;
  const Bricks& bricks;

  __device__ __forceinline__ Summary<RealFor<T>> operator()(Triple at) const {
    if (!CellGrid(bricks.extents, 0).holds(at)) return {};
    return Summary<RealFor<T>>::of(*address_of<T>(bricks.input, at), Tagged && *address_of<bool>(bricks.tags, at));
  }
};

/// A whole brick in registers.
template <class T, int Axes, int Level, bool Tagged>
struct HeldElements {
  static constexpr int unrolled = 8;
  static constexpr int edge = 1 << Level;
  static constexpr int groups = (1 << Axes * Level) / group_size;
  Group<T> values[groups];
  Group<bool> tags[groups];

  __device__ __forceinline__ HeldElements(const Bricks& bricks, Triple brick) {
#pragma unroll
    for (int group = 0; group < groups; ++group) {
      const int first = group * group_size;
      const Triple at{{brick.at[0] * edge + first / edge / edge, brick.at[1] * edge + first / edge % edge,
                       brick.at[2] * edge + first % edge}};
      values[group] = *reinterpret_cast<const Group<T>*>(address_of<T>(bricks.input, at));
      if constexpr (Tagged) tags[group] = *reinterpret_cast<const Group<bool>*>(address_of<bool>(bricks.tags, at));
    }
  }

  __device__ __forceinline__ Summary<RealFor<T>> operator()(Triple at) const {
    const int i = (at.at[0] * edge + at.at[1]) * edge + at.at[2];
    return Summary<RealFor<T>>::of(values[i / group_size].at[i % group_size],
                                   Tagged && tags[i / group_size].at[i % group_size]);
  }
};

/// `Vector` says that every group of four in a row is aligned.
template <class T, int Axes, int Level, bool Tagged, bool Vector>
__device__ __forceinline__ Summary<RealFor<T>> summarise_brick(const Bricks& bricks, Triple brick) {
  using Real = RealFor<T>;
  if constexpr (Vector && Level >= 2) {
    bool whole = true;
#pragma unroll
    for (int axis = 3 - Axes; axis < 3; ++axis) whole = whole && brick.at[axis] < bricks.extents.at[axis] >> Level;
    if (whole) {
      const HeldElements<T, Axes, Level, Tagged> held(bricks, brick);
      const Summary<Real> summary = summarise<Axes, Level, false, Real>(bricks.rule, {}, held);
      return bricks.rule.splits(Level, summary) ? summarise<Axes, Level, true, Real>(bricks.rule, {}, held) : summary;
    }
  }
  if (!CellGrid(bricks.extents, Level).holds(brick)) return {};
  return summarise<Axes, Level, true, Real>(bricks.rule, brick, StoredElements<T, Tagged>{bricks});
}

/// Neighbouring threads take the bricks of one parent. A brick's summary is stored only if the descent will reach it.
template <class T, int Axes, int Level, bool Tagged, bool Vector>
__device__ __forceinline__ void summarise_bricks(const Bricks& bricks) {
  using Own = Summary<RealFor<T>>;
  constexpr int siblings = 1 << Axes;
  const auto widened = [](const Own& summary) {
    return Cell{summary.low, summary.high, summary.sum, summary.leaves, summary.flags};
  };
  const CellGrid parents(bricks.extents, Level + 1);
  const int32_t number = blockIdx.x * (brick_threads / siblings) + threadIdx.x / siblings;
  const Triple brick = child_of(parents.cell_of(min(number, parents.size() - 1)), threadIdx.x % siblings);
  const Own own = summarise_brick<T, Axes, Level, Tagged, Vector>(bricks, brick);
  Own parent;
#pragma unroll
  for (int child = 0; child < siblings; ++child) {
    const auto of_child = [=](auto field) { return __shfl_sync(all_lanes, field, child, siblings); };
    parent.absorb(
        {of_child(own.low), of_child(own.high), of_child(own.sum), of_child(own.leaves), of_child(own.flags)});
  }
  if (number >= parents.size()) return;
  const bool splits = bricks.parents == nullptr || bricks.rule.splits(Level + 1, parent);
  if (splits && own.leaves > 0) bricks.cells[CellGrid(bricks.extents, Level).number_of(brick)] = widened(own);
  if (!splits) parent.leaves = 1;
  if (bricks.parents != nullptr && threadIdx.x % siblings == 0) bricks.parents[number] = widened(parent);
}

#endif

}  // namespace slabflow
