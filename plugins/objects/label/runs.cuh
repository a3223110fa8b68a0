// Labels a whole array on one GPU, by union-find over the runs of a mask that has a bit for each element.
//
// Runs are numbered in C order, and the root of a set is its least run. So roots come in the order of SciPy's labels.
#pragma once

#include "plugins/objects/steps.cuh"

namespace slabflow {

struct Runs {
  uint32_t extents[6];
  uint32_t words_in_row;
  uint32_t* bits;
  uint32_t* begins;  ///< a bit for the first element of each run
  BitRanks ranks;    ///< of `begins`
  uint32_t count;
  uint32_t* parents;
  uint32_t* values;  ///< for each run the label of its object, or that object's weight
  uint32_t* roots;   ///< a bit for each run
  BitRanks root_ranks;
  uint32_t enough;  ///< a weight need not be counted beyond this
};

/// Which elements connect, beside the earlier rows that `neighbours` lists.
struct Joining {
  uint32_t axes;   ///< a bit for each along which elements connect
  uint32_t wraps;  ///< a bit for each whose ends meet
  int order;
  int previous_axis;  ///< the last of `axes` that crosses rows, or -1
};

struct Painting {
  Runs runs;
  GroupGrid grid;
  Operand output;
  Operand bits;  ///< its strides count bits
  int64_t first_bit;
};

/// What an element of the result is: its label, or a test of its object. An object is heavy if its weight is at least
/// `enough`, and otherwise light.
enum class Paint { label, is_light, is_light_or_outside, is_heavy };

#ifdef __CUDACC__

/// Parents only ever move towards the root, so a stale one is still right.
__device__ __forceinline__ uint32_t root_of(uint32_t* parents, uint32_t run) {
  uint32_t parent = parents[run];
  while (parent != run) {
    const uint32_t grandparent = parents[parent];
    if (grandparent != parent) parents[run] = grandparent;
    run = parent;
    parent = grandparent;
  }
  return run;
}

__device__ inline void join_runs(uint32_t* parents, uint32_t a, uint32_t b) {
  while (true) {
    a = root_of(parents, a);
    b = root_of(parents, b);
    if (a == b) return;
    const uint32_t later = max(a, b);
    b = min(a, b);
    a = atomicCAS(parents + later, later, b);
    if (a == later) return;
  }
}

/// 32 elements of a row.
struct RunWord {
  uint32_t bits;
  uint32_t begins;
  uint32_t runs_before;

  __device__ __forceinline__ RunWord(const Runs& runs, uint32_t word)
      : bits(runs.bits[word]), begins(runs.begins[word]), runs_before(runs.ranks.before(word)) {}
  /// The last run that begins at or before this element.
  __device__ __forceinline__ uint32_t run_at(int bit) const {
    return runs_before + __popc(begins & bits_through(bit)) - 1;
  }
};

__device__ __forceinline__ int take_lowest(uint32_t& bits) {
  const int bit = __ffs(bits) - 1;
  bits &= bits - 1;
  return bit;
}

template <bool RowsConnect>
__device__ void mark_runs(const Runs& runs) {
  uint32_t begins = 0;
  if (thread_number() < runs.ranks.words) {
    const auto word = static_cast<uint32_t>(thread_number());
    const uint32_t bits = runs.bits[word];
    const uint32_t carry = word % runs.words_in_row != 0 ? runs.bits[word - 1] >> 31 : 0;
    runs.begins[word] = begins = RowsConnect ? bits & ~(bits << 1 | carry) : bits;
  }
  rank_word(runs.ranks, begins);
}

/// The word of a thread, and the words at the same place in other rows.
template <int Axes, Joining How>
struct RowNeighbourhood {
  static constexpr int last = Axes - 1;
  static constexpr bool rows_connect = (How.axes >> last & 1) != 0;
  static constexpr uint32_t nowhere = ~0U;

  uint32_t word;
  uint32_t column;
  Place<Axes> place;
  uint32_t to_previous = 0;  ///< the distance to the word one step back along previous_axis, or 0 at the edge

  __device__ __forceinline__ explicit RowNeighbourhood(const Runs& runs)
      : word(static_cast<uint32_t>(thread_number())),
        column(word % runs.words_in_row),
        place(Place<Axes>::of_row(word / runs.words_in_row, runs.extents)) {
    if constexpr (How.previous_axis >= 0) {
      if (place.at[How.previous_axis] == 0) return;
      to_previous = runs.words_in_row;
      for (int axis = How.previous_axis + 1; axis < last; ++axis) to_previous *= runs.extents[axis];
    }
  }

  __device__ __forceinline__ uint32_t word_beyond(const Runs& runs, const int8_t* step) const {
    Place<Axes> other = place.moved(step);
#pragma unroll
    for (int axis = 0; axis < last; ++axis) {
      const auto length = static_cast<int32_t>(runs.extents[axis]);
      if ((How.wraps >> axis & 1) != 0)
        other.at[axis] += other.at[axis] < 0 ? length : (other.at[axis] == length ? -length : 0);
    }
    return other.is_within(runs.extents) ? other.row(runs.extents) * runs.words_in_row + column : nowhere;
  }
};

/// Each run starts as a child of the first run that it touches one step back, which needs no atomics.
template <int Axes, Joining How>
__device__ void plant_runs(const Runs& runs) {
  if (thread_number() >= runs.ranks.words || runs.begins[thread_number()] == 0) return;
  const RowNeighbourhood<Axes, How> here(runs);
  const RunWord own(runs, here.word);
  const RunWord previous(runs, here.word - here.to_previous);
  const uint32_t shared = here.to_previous != 0 ? own.bits & previous.bits : 0;
  uint32_t run = own.runs_before;
  for (uint32_t begins = own.begins; begins != 0; ++run) {
    const uint32_t from = begins & -begins;
    begins ^= from;
    const uint32_t touching = shared & ((begins & -begins) - from);
    runs.parents[run] = touching != 0 ? previous.run_at(__ffs(touching) - 1) : run;
  }
}

/// Joins the first element of one row with the last of another. The words are the first of their rows.
template <int Axes>
__device__ __forceinline__ void join_ends(const Runs& runs, uint32_t first_row, uint32_t last_row) {
  const RunWord first(runs, first_row);
  const RunWord last(runs, last_row + runs.words_in_row - 1);
  const int bit = (runs.extents[Axes - 1] - 1) % 32;
  if ((first.bits & last.bits >> bit & 1) != 0) join_runs(runs.parents, first.run_at(0), last.run_at(bit));
}

template <const auto& Rows, Joining How>
__device__ void join_rows(const Runs& runs) {
  constexpr int axes = Rows.axes;
  using Neighbourhood = RowNeighbourhood<axes, How>;
  constexpr bool rows_connect = Neighbourhood::rows_connect;
  constexpr bool rows_wrap = rows_connect && (How.wraps >> (axes - 1) & 1) != 0;
  if (thread_number() >= runs.ranks.words || (How.order == 1 && !rows_wrap && runs.bits[thread_number()] == 0)) return;
  const Neighbourhood here(runs);
  const RunWord own(runs, here.word);
  if (rows_wrap && here.column == 0) join_ends<axes>(runs, here.word, here.word);
  for (int i = 0; i < Rows.count; ++i) {
    const uint32_t word = here.word_beyond(runs, Rows.of[i]);
    if (word == Neighbourhood::nowhere) continue;
    int moved = 0;
    for (int axis = 0; axis < axes; ++axis) moved += Rows.of[i][axis] != 0 ? 1 : 0;
    const bool crosses_previous = Rows.of[i][How.previous_axis < 0 ? 0 : How.previous_axis] != 0;
    const RunWord other(runs, word);
    const uint32_t shared = own.bits & other.bits;
    // One element stands for each stretch that the rows share. If both runs continue from the previous word, that word
    // has the element.
    uint32_t touches = shared & (own.begins | other.begins);
    if (here.to_previous != 0 && !crosses_previous) {
      // Two runs are joined already if they touch one step back too. The sum carries past the stretches that do not.
      const uint32_t unsure = shared & ~(runs.bits[here.word - here.to_previous] & runs.bits[word - here.to_previous]);
      const uint64_t passed = (uint64_t{unsure} + touches) & ~uint64_t{shared};
      touches = rows_connect ? static_cast<uint32_t>(passed >> 1) : unsure;
    }
    if (rows_connect && moved < How.order) {
      const uint32_t own_carry = here.column > 0 ? runs.bits[here.word - 1] >> 31 : 0;
      const uint32_t other_carry = here.column > 0 ? runs.bits[word - 1] >> 31 : 0;
      touches |= (own.begins & (other.bits << 1 | other_carry) & ~other.bits) |
                 (other.begins & (own.bits << 1 | own_carry) & ~own.bits);
      if (rows_wrap && here.column == 0) {
        join_ends<axes>(runs, here.word, word);
        join_ends<axes>(runs, word, here.word);
      }
    }
    const bool is_planted = here.to_previous != 0 && crosses_previous && moved == 1;
    for (uint32_t latest = own.runs_before - 1; touches != 0;) {
      const int bit = take_lowest(touches);
      const uint32_t run = own.run_at(bit);
      if (is_planted && run != latest && (shared >> bit & 1) != 0) {
        latest = run;
      } else {
        join_runs(runs.parents, run, other.run_at(bit));
      }
    }
  }
}

/// It has a thread for each word of `roots`, and each warp makes its 32 words together.
__device__ inline void mark_roots(const Runs& runs) {
  const int lane = threadIdx.x % 32;
  uint32_t own = 0;
#pragma unroll 8
  for (int i = 0; i < 32; ++i) {
    const uint64_t run = (thread_number() - lane + i) * 32 + lane;
    const uint32_t word = __ballot_sync(all_lanes, run < runs.count && runs.parents[run] == run);
    own = lane == i ? word : own;
  }
  if (thread_number() < runs.root_ranks.words) runs.roots[thread_number()] = own;
  rank_word(runs.root_ranks, own);
}

__device__ inline void number_runs(const Runs& runs) {
  if (thread_number() >= runs.count) return;
  const uint32_t root = root_of(runs.parents, static_cast<uint32_t>(thread_number()));
  runs.values[thread_number()] =
      runs.root_ranks.before(root / 32) + __popc(runs.roots[root / 32] & bits_through(root % 32));
}

__device__ inline void clear_weights(const Runs& runs) {
  if (thread_number() < runs.count) runs.values[thread_number()] = 0;
}

/// Adds to each root the elements of its object: all of them, or those at the array's border.
template <int Axes, Joining How, bool AtBorder>
__device__ void weigh_runs(const Runs& runs) {
  if (thread_number() >= runs.ranks.words) return;
  const RowNeighbourhood<Axes, How> here(runs);
  uint32_t counted = AtBorder ? 0 : ~0U;
  for (int axis = 0; axis + 1 < Axes; ++axis) {
    if ((How.axes >> axis & 1) != 0 && (here.place.at[axis] == 0 || here.place.at[axis] + 1 == runs.extents[axis]))
      counted = ~0U;
  }
  if (here.rows_connect && here.column == 0) counted |= 1;
  if (here.rows_connect && here.column + 1 == runs.words_in_row) counted |= 1U << (runs.extents[Axes - 1] - 1) % 32;
  if (counted == 0) return;
  const RunWord own(runs, here.word);
  for (counted &= own.bits; counted != 0;) {
    const int bit = __ffs(counted) - 1;
    const uint32_t later = own.begins & ~bits_through(bit);
    const uint32_t of_run = counted & ((later & -later) - 1);
    uint32_t* weight = runs.values + root_of(runs.parents, own.run_at(bit));
    if (*weight < runs.enough) atomicAdd(weight, __popc(of_run));
    counted ^= of_run;
  }
}

__device__ inline void spread_weights(const Runs& runs) {
  if (thread_number() >= runs.count) return;
  const uint32_t root = root_of(runs.parents, static_cast<uint32_t>(thread_number()));
  if (root != thread_number()) runs.values[thread_number()] = runs.values[root];
}

template <class T, int Axes, bool Vector, Paint What>
__device__ void paint_runs(const Painting& painting) {
  if (thread_number() >= painting.grid.count) return;
  const Runs& runs = painting.runs;
  const GroupPlace<Axes> at(painting.grid, static_cast<uint32_t>(thread_number()));
  const auto value_at = [&](const RunWord& word, int bit) -> T {
    if ((word.bits >> bit & 1) == 0) return What == Paint::is_light_or_outside ? 1 : 0;
    const uint32_t value = runs.values[word.run_at(bit)];
    return What == Paint::label ? value : (value >= runs.enough) == (What == Paint::is_heavy);
  };
  Group<T> group{};
  const int64_t first = painting.first_bit + at.offset(painting.bits, 0);
  if (at.whole() && painting.bits.strides[Axes - 1] == 1 && first % 32 + group_size <= 32) {
    const RunWord word(runs, static_cast<uint32_t>(first >> 5));
#pragma unroll
    for (int i = 0; i < group_size; ++i) group.at[i] = value_at(word, (first & 31) + i);
  } else {
#pragma unroll
    for (int i = 0; i < group_size; ++i) {
      const int64_t bit = painting.first_bit + at.offset(painting.bits, i);
      if (at.holds(i)) group.at[i] = value_at(RunWord(runs, static_cast<uint32_t>(bit >> 5)), bit & 31);
    }
  }
  store_group<T, Vector>(painting.output, at, group);
}

#endif

}  // namespace slabflow
