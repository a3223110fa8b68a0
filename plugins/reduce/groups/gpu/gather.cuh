// Adds a block to a DenseTable.
//
// Neighbouring threads walk side by side along one axis. A thread keeps what it sees in registers until its key
// changes, and then adds that to the key's row. The rows of low keys have a copy in shared memory, since those take
// most of the elements: they are the background, or all that there are.
#pragma once

#include "plugins/reduce/groups/gpu/row.hpp"
#include "plugins/reduce/ranking.hpp"
#include "slabflow/private/bits.cuh"

namespace slabflow {

struct Gathering {
  static constexpr int block = 512;
  static constexpr int most_steps = 128;

  TableRows table;
  int64_t* length;  ///< the reduction's state
  Operand keys;
  Operand values;
  Operand slices;  ///< its offsets count slices
  int64_t first_slice;
  int64_t origin[6];
  uint32_t extents[6];  ///< of the threads, which along the walk are strips times `stride`
  uint32_t threads;
  uint32_t walk_length;
  uint32_t stride;  ///< the distance between a thread's elements, which is also the number of threads on a strip
  uint32_t steps;
  uint32_t cached_keys;
  uint32_t cached_slices;  ///< all of the table's, or else 1 for the first slice of each thread block
};

#ifdef __CUDACC__

SLABFLOW_DYNAMIC_SHARED(int32_t, cached_cells);

/// Adds to the words of one row. A cached row has 32 bits for each, and passes on what does not fit.
template <RowParts Parts, bool MayOverflow>
struct RowAdder {
  int64_t* words;
  int cells;  ///< where the row begins in the cache, or -1

  static __device__ __forceinline__ RowAdder of(const TableRows& table, uint32_t number, int cells = -1) {
    constexpr RowLayout layout{Parts};
    return {table.words + start_of_row(number, layout.words, Parts.bundle), cells};
  }
  __device__ __forceinline__ unsigned long long* at(int word) const {
    return reinterpret_cast<unsigned long long*>(words + word * Parts.bundle);
  }

  /// Gives the multiple of 2^32 that is left over.
  __device__ __forceinline__ int64_t add_to_cell(int word, int64_t amount) const {
    const auto low = static_cast<int32_t>(amount);
    const int32_t before = low != 0 ? atomicAdd(cached_cells + cells + word, low) : 0;
    return (amount + before - wrapping_add(before, low)) >> 32;
  }
  __device__ __forceinline__ int64_t add_to_word(int word, int64_t amount) const {
    return atomicAdd(at(word), amount) + amount;
  }

  __device__ __forceinline__ void add(int word, int64_t amount) const {
    if (cells >= 0) amount = add_to_cell(word, amount) << 32;
    if (amount != 0) add_to_word(word, amount);
  }

  /// `end` is the word after the sum's last limb.
  __device__ __forceinline__ void add_to_limb(int word, int end, int64_t amount) const {
    if (cells >= 0) {
      for (; amount != 0 && word + 1 < end; ++word) amount = add_to_cell(word, amount);
    }
    if (amount == 0) return;
    const int64_t sum = add_to_word(word, amount);
    if (!MayOverflow || word + 1 == end || (-SumLayout::carry_at < sum && sum < SumLayout::carry_at)) return;
    const auto taken = static_cast<int64_t>(atomicExch(at(word), 0));
    add_to_word(word, taken & SumLayout::limb_mask);
    add_to_word(word + 1, taken >> SumLayout::limb_bits);
  }

  __device__ __forceinline__ void raise(int word, uint64_t seen, uint64_t value) const {
    if (value > seen) atomicMax(at(word), value);
  }
};

/// One exact sum of a row.
template <class Adder>
struct SumAdder {
  Adder row;
  int first;
  SumLayout layout;

  __device__ __forceinline__ void operator()(int word, int64_t amount) const {
    if (word < SumLayout::first_limb) return row.add(first + word, amount);
    row.add_to_limb(first + word, first + layout.words(), amount);
  }
  __device__ __forceinline__ void add(double finite) const {
    const Factor term = factor_of(finite);
    add_finite(layout, term.negative, term.magnitude, term.exponent, *this);
  }
};

template <class Sink>
__device__ __noinline__ void add_slowly(Sink sink, Factor a, Factor b) {
  add_product(sink.layout, a, b, sink);
}

/// An exact sum in two doubles. What they cannot hold goes to the row at once.
struct RunningSum {
  double high = 0;
  double low = 0;

  /// Gives what rounding has lost.
  static __device__ __forceinline__ double add_to(double& sum, double x) {
    const double before = sum;
    sum += x;
    const double taken = sum - before;
    return (before - (sum - taken)) + (x - taken);
  }

  template <class Sink>
  __device__ __forceinline__ void add_finite(double x, const Sink& sink) {
    const double lost = add_to(high, x);
    if (lost == 0) return;
    if (const double left = add_to(low, lost); left != 0) add_slowly(sink, factor_of(left), {});
  }

  template <class T, class Sink>
  __device__ __forceinline__ void add(T x, const Sink& sink) {
    if constexpr (!is_float<T> && sizeof(T) < 8) {
      high += x;
    } else if (fits_double(x) && fabs(static_cast<double>(x)) < 0x1p1000) {
      add_finite(static_cast<double>(x), sink);
    } else {
      add_slowly(sink, factor_of(x), {});
    }
  }

  template <class A, class B, class Sink>
  __device__ __forceinline__ void add_product(A a, B b, const Sink& sink) {
    const double product = static_cast<double>(a) * static_cast<double>(b);
    if (product == 0 && (a == 0 || b == 0)) return;
    if (!(fits_double(a) && fits_double(b) && fabs(product) > 0x1p-900 && fabs(product) < 0x1p1000))
      return add_slowly(sink, factor_of(a), factor_of(b));
    add_finite(product, sink);
    if constexpr (digits<double> < (digits<A> + digits<B>)) {
      const double lost = fma(static_cast<double>(a), static_cast<double>(b), -product);
      if (lost != 0) add_finite(lost, sink);
    }
  }

  template <class Sink>
  __device__ __forceinline__ void flush(const Sink& sink) const {
    if (high != 0) sink.add(high);
    if (low != 0) add_slowly(sink, factor_of(low), {});
  }
};

/// The elements with one key that a thread has seen since it last saw another.
template <class T, int Axes, int Walk, RowParts Parts, bool MayOverflow>
struct Stretch {
  using Adder = RowAdder<Parts, MayOverflow>;
  static constexpr RowLayout layout{Parts};

  // The moments and bounds here count the thread's steps. flush_shape turns them into positions in the array.
  uint32_t area = 0;
  uint32_t step_sum = 0;
  uint32_t step_squares = 0;
  uint32_t first_step = ~0U;
  uint32_t last_step = 0;

  uint32_t nans = 0;
  RankKey<T> least = highest<RankKey<T>>;
  RankKey<T> greatest = 0;
  RunningSum sum;
  RunningSum squares;
  RunningSum weighted[Axes];

  static __device__ __forceinline__ SumAdder<Adder> sum_of(Adder row) {
    constexpr RowLayout at = layout;
    return {row, at.sum, at.sum_layout};
  }
  static __device__ __forceinline__ SumAdder<Adder> squares_of(Adder row) {
    constexpr RowLayout at = layout;
    return {row, at.squares, at.squares_layout};
  }
  static __device__ __forceinline__ SumAdder<Adder> weighted_of(Adder row, int axis) {
    constexpr RowLayout at = layout;
    return {row, at.weighted + axis * at.weighted_layout.words(), at.weighted_layout};
  }

  /// `start` is the thread's first position in the whole array.
  __device__ __forceinline__ void add(Adder row, const int64_t (&start)[Axes], uint32_t stride, uint32_t step, T x) {
    ++area;
    step_sum += step;
    step_squares += step * step;
    first_step = min(first_step, step);
    last_step = step;
    if constexpr (Parts.weighted_centroid) {
#pragma unroll
      for (int axis = 0; axis < Axes; ++axis)
        weighted[axis].add_product(x, start[axis] + (axis == Walk ? step * stride : 0), weighted_of(row, axis));
    }
    if (is_nan(x)) {
      ++nans;
      return;
    }
    least = min(least, rank_key(x));
    greatest = max(greatest, rank_key(x));
    if constexpr (Parts.sum) sum.add(x, sum_of(row));
    if constexpr (Parts.squares) squares.add_product(x, x, squares_of(row));
  }

  /// Adds element(0) to element(count - 1) to an empty stretch, with no branch for any of them. Gives false and adds
  /// nothing unless only their sum is wanted, and one double holds that exactly.
  template <class Element>
  __device__ __forceinline__ bool add_all_at_once(uint32_t count, Element element) {
    if constexpr (Parts.axes > 0 || Parts.extremes || Parts.squares || sizeof(T) == 8) return false;
    double above = 0;
    double below = 0;
#pragma unroll 2
    for (uint32_t i = 0; i < count; ++i) {
      const auto x = static_cast<double>(element(i));
      above = __dadd_ru(above, x);
      below = __dadd_rd(below, x);
    }
    // The two sums agree only if neither was rounded. An infinity or a NaN makes their difference a NaN.
    if (above - below != 0) return false;
    area = count;
    sum.high = above;
    return true;
  }

  __device__ __forceinline__ void flush_shape(Adder row, const int64_t (&start)[Axes], int64_t stride) const {
    constexpr RowLayout at = layout;
    if constexpr (Parts.bounds) {
      uint64_t seen[2 * Axes];
#pragma unroll
      for (int i = 0; i < 2 * Axes; ++i) seen[i] = *row.at(at.bounds + i);
#pragma unroll
      for (int axis = 0; axis < Axes; ++axis) {
        row.raise(at.bounds + 2 * axis, seen[2 * axis], ~(start[axis] + (axis == Walk ? first_step * stride : 0)));
        row.raise(at.bounds + 2 * axis + 1, seen[2 * axis + 1],
                  start[axis] + (axis == Walk ? last_step * stride : 0) + 1);
      }
    }
    row.add(at.area, area);
    const int64_t walked = step_sum * stride;
    int product = at.moments + Axes;
#pragma unroll
    for (int axis = 0; axis < (Parts.order > 0 ? Axes : 0); ++axis) {
      const int64_t moment = area * start[axis] + (axis == Walk ? walked : 0);
      row.add(at.moments + axis, moment);
#pragma unroll
      for (int other = 0; other <= (Parts.order > 1 ? axis : -1); ++other) {
        const int64_t crossed = start[axis] * walked + (axis == Walk ? step_squares * stride * stride : 0);
        row.add(product++, moment * start[other] + (other == Walk ? crossed : 0));
      }
    }
  }

  __device__ __forceinline__ void flush(Adder row, const int64_t (&start)[Axes], uint32_t stride) const {
    constexpr RowLayout at = layout;
    if constexpr (Parts.axes > 0) flush_shape(row, start, stride);
    if constexpr (Parts.tally) row.add(at.numbers, area - nans);
    if (nans != 0) row.add(at.nans, nans);
    if (Parts.extremes && nans < area) {
      const uint64_t seen[]{*row.at(at.extremes), *row.at(at.extremes + 1)};
      row.raise(at.extremes, seen[0], ~uint64_t{least});
      row.raise(at.extremes + 1, seen[1], greatest);
    }
    if constexpr (Parts.sum) sum.flush(sum_of(row));
    if constexpr (Parts.squares) squares.flush(squares_of(row));
#pragma unroll
    for (int axis = 0; axis < (Parts.weighted_centroid ? Axes : 0); ++axis)
      weighted[axis].flush(weighted_of(row, axis));
  }
};

/// Notes that keys below this one have been seen.
__device__ __forceinline__ void note_end(const Gathering& gathering, uint64_t end) {
  if (end > *gathering.table.end) atomicMax(reinterpret_cast<unsigned long long*>(gathering.table.end), end);
  if (gathering.length != nullptr && static_cast<int64_t>(end) > *gathering.length)
    atomicMax(gathering.length, static_cast<int64_t>(end));
}

/// Where a thread's walk begins.
template <int Axes, int Walk>
struct WalkStart {
  int64_t position[Axes];

  __device__ __forceinline__ WalkStart(const Gathering& gathering, uint32_t thread) {
#pragma unroll
    for (int axis = Axes - 1; axis >= 0; thread /= gathering.extents[axis--]) {
      const uint32_t index = thread % gathering.extents[axis];
      const uint32_t on_strip = index % gathering.stride;
      position[axis] = axis == Walk ? (index - on_strip) * gathering.steps + on_strip : index;
    }
  }
  __device__ __forceinline__ int64_t offset_in(const Operand& operand) const {
    int64_t offset = 0;
#pragma unroll
    for (int axis = 0; axis < Axes; ++axis) offset += position[axis] * operand.strides[axis];
    return offset;
  }
};

/// Gives the greatest key that it has seen, or -1. `cached_slice` is the first slice in the cache.
template <class Key, class T, int Axes, int Walk, RowParts Parts, bool MayOverflow>
__device__ __forceinline__ int64_t walk_and_gather(const Gathering& gathering, int64_t cached_slice) {
  constexpr RowLayout layout{Parts};
  // So many loads are under way while a thread works on an element.
  constexpr int ahead = 3;
  using Signed = Either<digits<Key> <= 31, int32_t, int64_t>;
  WalkStart<Axes, Walk> start(gathering, static_cast<uint32_t>(thread_number()));
  if (start.position[Walk] >= gathering.walk_length) return -1;
  const uint32_t stride = gathering.stride;
  const uint32_t left = gathering.walk_length - static_cast<uint32_t>(start.position[Walk]);
  const uint32_t steps = min((left + stride - 1) / stride, gathering.steps);
  const Key* keys = reinterpret_cast<const Key*>(gathering.keys.data) + start.offset_in(gathering.keys);
  const T* values = reinterpret_cast<const T*>(gathering.values.data) + start.offset_in(gathering.values);
  const int64_t slice = gathering.first_slice + start.offset_in(gathering.slices);
  const bool is_cached = static_cast<uint64_t>(slice - cached_slice) < gathering.cached_slices;
  const Signed cached_keys = is_cached ? gathering.cached_keys : 0;
  const int first_cell = static_cast<int>(slice - cached_slice) * layout.added;
#pragma unroll
  for (int axis = 0; axis < Axes; ++axis) start.position[axis] += gathering.origin[axis];

  Key next_keys[ahead]{};
  T next_values[ahead]{};
  const auto load = [&](int slot, uint32_t step) {
    if (step >= steps) return;
    next_keys[slot] = __ldg(keys);
    keys += gathering.keys.strides[Walk] * stride;
    if constexpr (Parts.tally) next_values[slot] = __ldg(values);
    values += gathering.values.strides[Walk] * stride;
  };
#pragma unroll
  for (int slot = 0; slot < ahead; ++slot) load(slot, slot);

  Stretch<T, Axes, Walk, Parts, MayOverflow> stretch;
  RowAdder<Parts, MayOverflow> row{};
  Signed current = -1;
  Signed greatest = -1;
  const auto room = static_cast<Signed>(gathering.table.keys);
  // One more step, which has no element, flushes the last stretch.
#pragma unroll 1
  for (uint32_t step = 0; step <= steps; ++step) {
    const Signed key = step < steps ? convert<Signed>(next_keys[0]) : -1;
    const T value = next_values[0];
#pragma unroll
    for (int slot = 0; slot + 1 < ahead; ++slot) {
      next_keys[slot] = next_keys[slot + 1];
      next_values[slot] = next_values[slot + 1];
    }
    load(ahead - 1, step + ahead);
    greatest = max(greatest, key);
    const bool counts = key >= (Parts.axes > 0 ? 1 : 0) && key < room;
    if (counts ? key != current : step == steps) {
      if (current >= 0) stretch.flush(row, start.position, stride);
      stretch = {};
      current = key;
      const int cells = key < cached_keys ? first_cell + static_cast<int>(key) *
                                                             static_cast<int>(gathering.cached_slices) * layout.added
                                          : -1;
      row = RowAdder<Parts, MayOverflow>::of(gathering.table, key * gathering.table.slices + slice, cells);
    }
    if (counts) stretch.add(row, start.position, stride, step, value);
  }
  return greatest;
}

template <class Key, class T, int Axes, int Walk, RowParts Parts, bool MayOverflow>
__device__ void gather_rows(const Gathering& gathering) {
  constexpr RowLayout layout{Parts};
  __shared__ unsigned long long end;
  const TableRows& table = gathering.table;
  const uint32_t cells_of_key = gathering.cached_slices * layout.added;
  for (uint32_t i = threadIdx.x; i < gathering.cached_keys * cells_of_key; i += Gathering::block) cached_cells[i] = 0;
  if (threadIdx.x == 0) end = 0;
  const WalkStart<Axes, Walk> first(gathering, blockIdx.x * Gathering::block);
  const int64_t cached_slice =
      gathering.cached_slices > 1 ? 0 : gathering.first_slice + first.offset_in(gathering.slices);
  __syncthreads();
  int64_t greatest = -1;
  if (thread_number() < gathering.threads)
    greatest = walk_and_gather<Key, T, Axes, Walk, Parts, MayOverflow>(gathering, cached_slice);
  for (int distance = 16; distance > 0; distance /= 2)
    greatest = max(greatest, __shfl_xor_sync(all_lanes, greatest, distance));
  if (threadIdx.x % 32 == 0) atomicMax(&end, static_cast<uint64_t>(greatest) + 1);
  __syncthreads();
  const auto used_cells = static_cast<uint32_t>(min(end, uint64_t{gathering.cached_keys})) * cells_of_key;
  for (uint32_t i = threadIdx.x; i < used_cells; i += Gathering::block) {
    if (cached_cells[i] == 0) continue;
    const uint32_t cached_row = i / layout.added;
    const int64_t number = gathering.cached_slices > 1 ? cached_row : cached_row * table.slices + cached_slice;
    RowAdder<Parts, false>::of(table, number).add(i % layout.added, cached_cells[i]);
  }
  if (threadIdx.x == 0) note_end(gathering, end);
}

#endif

}  // namespace slabflow
