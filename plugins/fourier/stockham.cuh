// Transforms lines on a GPU. A team of threads takes each line through the stages of Stockham's algorithm. The first
// stage reads the array and the last writes it, and between stages the points pass through shared memory.
#pragma once

#include "plugins/fourier/butterfly.cuh"
#include "plugins/fourier/lines.cuh"

namespace slabflow {

struct TeamLayout {
  TableLayout table;
  int threads;  ///< for each line
  int width;    ///< lines in a thread block
  bool across;  ///< neighbouring threads take neighbouring lines, since those are neighbours in memory
  bool skewed;  ///< a gap follows every 16 points in shared memory, so that strided accesses meet in no bank

  SLABFLOW_INLINE constexpr int slot_of(int point) const { return skewed ? point + point / 16 : point; }
  SLABFLOW_INLINE constexpr int slots() const { return slot_of(table.padded - 1) + 1; }
};

/// What a kernel may take for granted about its lines.
struct LineForm {
  Gaps gaps;
  bool is_contiguous;  ///< on both sides
  bool is_paired;      ///< and each pair of reals is aligned as a complex element
  bool is_whole;       ///< all elements and points exist
  bool is_filtered;
};

#ifdef __CUDACC__

SLABFLOW_DYNAMIC_SHARED(Complex<double>, shared_points);

template <class T, TeamLayout Layout, int... Radices>
class Team {
 public:
  using Point = Complex<T>;
  static constexpr int length = Layout.table.length;
  static constexpr int threads = Layout.threads;

  __device__ __forceinline__ explicit Team(const void* tables)
      : tables_(static_cast<const Point*>(tables)),
        member_(Layout.across ? threadIdx.x / Layout.width : threadIdx.x % threads),
        line_(Layout.across ? threadIdx.x % Layout.width : threadIdx.x / threads) {}

  __device__ __forceinline__ uint32_t member() const { return member_; }
  __device__ __forceinline__ uint32_t line() const { return blockIdx.x * Layout.width + line_; }
  __device__ __forceinline__ Point pair_root(int k) const {
    constexpr TableLayout table = Layout.table;
    return tables_[table.pair_roots() + k];
  }
  __device__ __forceinline__ Point& shared(uint32_t point) const {
    constexpr int slots = Layout.slots();
    const uint32_t slot = Layout.skewed ? point + point / 16 : point;
    return reinterpret_cast<Point*>(shared_points)[Layout.across ? slot * Layout.width + line_ : line_ * slots + slot];
  }

  /// The forward transform. The flags say whether `load` and `store` use shared memory.
  template <bool LoadsShared, bool StoresShared, class Load, class Store>
  __device__ __forceinline__ void transform(const Load& load, const Store& store) const {
    constexpr TableLayout table = Layout.table;
    if constexpr (table.padded == length) {
      stages<1, LoadsShared, StoresShared, Radices...>(load, store);
    } else {
      const Point* chirp = tables_ + table.chirp();
      const Point* spectrum = tables_ + table.chirp_spectrum();
      stages<1, LoadsShared, true, Radices...>([&](int i) { return i < length ? load(i) * chirp[i] : Point{}; },
                                               [&](int k, Point point) { shared(k) = swapped(point * spectrum[k]); });
      stages<1, true, StoresShared, Radices...>([&](int i) { return shared(i); },
                                                [&](int k, Point point) {
                                                  if (k < length) store(k, swapped(point) * chirp[k]);
                                                });
    }
  }

 private:
  template <int Done, bool LoadsShared, bool StoresShared, int Radix, int... Later, class Load, class Store>
  __device__ __forceinline__ void stages(const Load& load, const Store& store) const {
    constexpr bool is_last = sizeof...(Later) == 0;
    constexpr uint32_t count = Layout.table.padded / Radix;
    constexpr int rounds = (count + threads - 1) / threads;
    Point points[rounds][Radix];
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const uint32_t number = member_ + round * threads;
      if ((round + 1) * threads > count && number >= count) break;
#pragma unroll
      for (int i = 0; i < Radix; ++i) points[round][i] = load(number + i * count);
    }
    if constexpr (LoadsShared && (StoresShared || !is_last)) __syncthreads();
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const uint32_t number = member_ + round * threads;
      if ((round + 1) * threads > count && number >= count) break;
      const uint32_t k = is_last ? number : number % Done;
#pragma unroll
      for (int i = 1; i < (Done > 1 ? Radix : 0); ++i) points[round][i] = points[round][i] * tables_[i * Done - 1 + k];
      butterfly<T>(points[round]);
#pragma unroll
      for (int i = 0; i < Radix; ++i) {
        if constexpr (is_last) {
          store(k + i * Done, points[round][i]);
        } else {
          shared((number - k) * Radix + k + i * Done) = points[round][i];
        }
      }
    }
    if constexpr (StoresShared || !is_last) __syncthreads();
    if constexpr (!is_last) stages<Done * Radix, true, StoresShared, Later...>([&](int i) { return shared(i); }, store);
  }

  const Point* tables_;
  uint32_t member_;
  uint32_t line_;
};

/// Reads the input of one line, and writes its output.
template <class T, LineForm Form>
class LineEnds {
 public:
  using Point = Complex<T>;

  __device__ __forceinline__ LineEnds(const Lines& lines, uint32_t line)
      : lines_(lines), place_(lines.place_of(line)), scale_(static_cast<T>(lines.scale)) {}

  __device__ __forceinline__ Point point(int k) const {
    return Form.is_whole || k < lines_.from_count ? *source<Point>(k) : Point{};
  }
  __device__ __forceinline__ Point filtered(int k, Point value) const {
    if constexpr (!Form.is_filtered) return value;
    return value * conjugate(static_cast<const Point*>(lines_.filter)[place_.filter + k * lines_.filter_step]);
  }
  __device__ __forceinline__ T real(int i) { return screened(holds(i) ? *source<T>(i) : 0); }
  __device__ __forceinline__ Point pair(int i) {
    if constexpr (!Form.is_paired || !Form.is_whole) return {real(2 * i), real(2 * i + 1)};
    const Point both = *reinterpret_cast<const Point*>(source<T>(2 * i));
    return {screened(both.real), screened(both.imag)};
  }
  __device__ __forceinline__ void report_gaps() const {
    if (Form.gaps == Gaps::zeroed && has_gaps_) *lines_.has_gaps = 1;
  }

  template <bool Scales>
  __device__ __forceinline__ void put_point(int k, Point value) const {
    if (place_.exists && (Form.is_whole || k < lines_.to_count))
      *target<Point>(k) = Scales ? scaled(value, scale_) : value;
  }
  __device__ __forceinline__ void put_real(int i, T value) const {
    if (!is_written(i)) return;
    if (Form.gaps != Gaps::marked) *target<T>(i) = value * scale_;
    if (Form.gaps == Gaps::marked && value * scale_ > T{0.5}) *target<T>(i) = quiet_nan<T>();
  }
  __device__ __forceinline__ void put_pair(int i, Point values) const {
    if (Form.is_paired && Form.gaps != Gaps::marked && is_written(2 * i + 1)) {
      *reinterpret_cast<Point*>(target<T>(2 * i)) = scaled(values, scale_);
    } else {
      put_real(2 * i, values.real);
      put_real(2 * i + 1, values.imag);
    }
  }

 private:
  template <class Element>
  __device__ __forceinline__ const Element* source(int i) const {
    return static_cast<const Element*>(lines_.from) + place_.from + (Form.is_contiguous ? i : i * lines_.from_step);
  }
  template <class Element>
  __device__ __forceinline__ Element* target(int i) const {
    return static_cast<Element*>(lines_.to) + place_.to + (Form.is_contiguous ? i : i * lines_.to_step);
  }
  __device__ __forceinline__ bool holds(int i) const { return Form.is_whole || (i >= place_.begin && i < place_.end); }
  __device__ __forceinline__ bool is_written(int i) const {
    return place_.exists && (Form.is_whole || i < lesser(place_.end, lines_.to_count));
  }
  __device__ __forceinline__ T screened(T x) {
    if constexpr (Form.gaps == Gaps::kept) return x;
    has_gaps_ |= is_gap(x);
    return Form.gaps == Gaps::marked ? (is_gap(x) ? 1 : 0) : (is_gap(x) ? 0 : x);
  }

  const Lines& lines_;
  Lines::Place place_;
  T scale_;
  bool has_gaps_ = false;
};

template <class T, Sweep Kind, LineForm Form, TeamLayout Layout, int... Radices>
__device__ __forceinline__ void sweep_lines(const Lines& lines) {
  using Point = Complex<T>;
  constexpr int length = Layout.table.length;
  const Team<T, Layout, Radices...> team(lines.tables);
  LineEnds<T, Form> ends(lines, team.line());
  const auto load = [&](int k) { return ends.point(k); };
  const auto store = [&](int k, Point point) { ends.template put_point<false>(k, point); };
  const auto store_inverse = [&](int k, Point point) { ends.template put_point<true>(k, swapped(point)); };
  if constexpr (Kind == Sweep::forward) {
    team.template transform<false, false>(load, store);
  } else if constexpr (Kind == Sweep::inverse) {
    team.template transform<false, false>([&](int k) { return swapped(load(k)); }, store_inverse);
  } else if constexpr (Kind == Sweep::filter) {
    team.template transform<false, true>(
        load, [&](int k, Point point) { team.shared(k) = swapped(ends.filtered(k, point)); });
    team.template transform<true, false>([&](int k) { return team.shared(k); }, store_inverse);
  } else if constexpr (Kind == Sweep::from_real) {
    team.template transform<false, false>([&](int i) { return Point{ends.real(i), 0}; }, store);
  } else if constexpr (Kind == Sweep::to_real) {
    const auto mirrored = [&](int k) {
      const Point point = load(lesser(k, length - k));
      return Point{k == 0 ? 0 : (2 * k < length ? point.imag : -point.imag), point.real};
    };
    team.template transform<false, false>(mirrored, [&](int i, Point point) { ends.put_real(i, point.imag); });
  } else if constexpr (Kind == Sweep::from_pairs) {
    team.template transform<false, true>([&](int i) { return ends.pair(i); },
                                         [&](int k, Point point) { team.shared(k) = point; });
    ends.report_gaps();
#pragma unroll
    for (int first = 0; 2 * first <= length; first += Layout.threads) {
      const int k = first + team.member();
      if (2 * k > length) break;
      Point low = team.shared(k);
      Point high = team.shared(k == 0 ? 0 : length - k);
      untangle(low, high, team.pair_root(k));
      store(k, low);
      if (2 * k < length) store(length - k, high);
    }
  } else {
    const auto tangle = [&](int k) {
      Point low = ends.filtered(k, load(k));
      Point high = ends.filtered(length - k, load(length - k));
      if (k == 0) low.imag = high.imag = 0;
      return swapped(tangled(low, high, team.pair_root(k)));
    };
    team.template transform<false, false>(tangle, [&](int i, Point point) { ends.put_pair(i, swapped(point)); });
  }
}

#endif

}  // namespace slabflow
