// Each lane of a vector holds a line of its own, so a line's bits do not depend on its neighbours.
#include "plugins/fourier/butterfly.cuh"
#include "plugins/fourier/transform.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

using Floats = float __attribute__((vector_size(vector_bytes)));
using Doubles = double __attribute__((vector_size(vector_bytes)));

template <class T>
struct Lanes {
  static constexpr int count = vector_bytes / sizeof(T);
  using Vector = Either<is_same<T, float>, Floats, Doubles>;
  using Point = Complex<Vector>;
};

/// One stage of Stockham's algorithm, after those that have made transforms of `done` points.
template <class T, int Radix>
__attribute__((noinline)) void run_stage(const typename Lanes<T>::Point* __restrict from,
                                         typename Lanes<T>::Point* __restrict to, const Complex<T>* table, Index length,
                                         Index done) {
  vectorized([=] {
    const Index count = length / Radix;
    for (Index first = 0; first < count; first += done) {
      for (Index k = 0; k < done; ++k) {
        typename Lanes<T>::Point points[Radix];
        unrolled<0, Radix>([&]<int I>(Constant<I>) { points[I] = from[first + k + I * count]; });
        if (k > 0) unrolled<1, Radix>([&]<int I>(Constant<I>) { points[I] = points[I] * table[I * done - 1 + k]; });
        butterfly<T>(points);
        unrolled<0, Radix>([&]<int I>(Constant<I>) { to[first * Radix + k + I * done] = points[I]; });
      }
    }
  });
}

template <class T>
class LineBatch {
 public:
  using Point = typename Lanes<T>::Point;
  static constexpr int lanes = Lanes<T>::count;

  LineBatch(const Lines& lines, const TableLayout& layout, const Transform::Stages& stages, std::byte* workspace,
            Gaps gaps)
      : lines_(lines),
        layout_(layout),
        length_(layout.length),
        radices_(stages.radices),
        table_(reinterpret_cast<const Complex<T>*>(stages.table.data())),
        points_(reinterpret_cast<Point*>(workspace)),
        spare_(points_ + layout.padded + 1),
        filter_(spare_ + layout.padded + 1),
        gaps_(gaps) {}

  void run(Sweep sweep, uint32_t first_line) {
    used_ = static_cast<int>(std::min<uint32_t>(lanes, lines_.count - first_line));
    for (int lane = 0; lane < lanes; ++lane) places_[lane] = lines_.place_of(first_line + std::min(lane, used_ - 1));
    const bool is_inverse = sweep == Sweep::inverse || sweep == Sweep::to_real || sweep == Sweep::to_pairs;
    read(sweep);
    transform(is_inverse);
    if (sweep == Sweep::filter) {
      apply_filter(length_);
      transform(true);
    }
    if (sweep == Sweep::from_pairs) untangle_pairs();
    if (sweep == Sweep::to_real || sweep == Sweep::to_pairs) return write_reals(sweep == Sweep::to_pairs ? 1 : 2);
    write_points(sweep == Sweep::from_pairs ? length_ + 1 : length_);
  }

 private:
  /// Calls body(k, point k) for the first points.
  template <class Body>
  void for_points(Index count, Body body) {
    vectorized([=, points = points_] {
      for (Index k = 0; k < count; ++k) body(k, points[k]);
    });
  }
  void clear(Index begin, Index end) { std::fill(points_ + std::min(begin, end), points_ + end, Point{}); }

  void read(Sweep sweep) {
    if (sweep == Sweep::from_real || sweep == Sweep::from_pairs) return read_reals(sweep == Sweep::from_pairs ? 1 : 2);
    const Index wanted = sweep == Sweep::to_real ? length_ / 2 + 1 : length_ + (sweep == Sweep::to_pairs ? 1 : 0);
    gather(lines_.from, &Lines::Place::from, lines_.from_step, std::min<Index>(wanted, lines_.from_count), points_);
    clear(lines_.from_count, wanted);
    if (sweep == Sweep::to_pairs) tangle_pairs();
    if (sweep != Sweep::to_real) return;
    points_[0].imag = Point{}.imag;
    for (Index k = wanted; k < length_; ++k) points_[k] = conjugate(points_[length_ - k]);
  }

  bool are_neighbours(int64_t Lines::Place::*side) const {
    for (int lane = 0; lane < lanes; ++lane) {
      if (places_[lane].*side != places_[0].*side + lane) return false;
    }
    return true;
  }

  void gather(const void* array, int64_t Lines::Place::*side, Index step, Index count, Point* to) const {
    std::array<const Complex<T>*, lanes> from{};
    for (int lane = 0; lane < lanes; ++lane) from[lane] = static_cast<const Complex<T>*>(array) + places_[lane].*side;
    const auto copy = [&](auto first_of) {
      vectorized([=] {
        for (Index k = 0; k < count; ++k) {
          // The processor does not foresee reads that cross pages.
          __builtin_prefetch(from[lanes - 1] + std::min(k + 16, count - 1) * step);
          Point point;
          unrolled<0, lanes>([&]<int Lane>(Constant<Lane>) {
            point.real[Lane] = first_of(Lane)[k * step].real;
            point.imag[Lane] = first_of(Lane)[k * step].imag;
          });
          to[k] = point;
        }
      });
    };
    if (are_neighbours(side)) return copy([first = from[0]](int lane) { return first + lane; });
    copy([=](int lane) { return from[lane]; });
  }

  /// The elements fill every part of the points, or with a spacing of 2 only the real ones.
  void read_reals(Index spacing) {
    const Index count = 2 * length_ / spacing;
    auto* parts = reinterpret_cast<typename Lanes<T>::Vector*>(points_);
    std::array<const T*, lanes> from{};
    const auto is_whole = [&](const Lines::Place& place) { return place.begin == 0 && place.end >= count; };
    const bool are_whole = std::ranges::all_of(places_, is_whole);
    if (spacing > 1 || !are_whole) clear(0, length_);
    for (int lane = 0; lane < lanes; ++lane) {
      const Lines::Place& place = places_[lane];
      const T* array = static_cast<const T*>(lines_.from);
      if (are_whole) from[lane] = array + place.from;
      for (Index i = place.begin; !are_whole && i < std::min<Index>(place.end, count); ++i)
        parts[i * spacing][lane] = array[place.from + i * lines_.from_step];
    }
    vectorized([=, step = lines_.from_step] {
      for (Index i = 0; are_whole && i < count; ++i) {
        typename Lanes<T>::Vector part;
        unrolled<0, lanes>([&]<int Lane>(Constant<Lane>) { part[Lane] = from[Lane][i * step]; });
        parts[i * spacing] = part;
      }
    });
    if (gaps_ != Gaps::kept) screen_gaps(reinterpret_cast<T*>(points_), 2 * length_ * lanes);
  }

  void screen_gaps(T* numbers, Index count) const {
    vectorized([=, marks = gaps_ == Gaps::marked, has_gaps = lines_.has_gaps] {
      int32_t found = 0;
      for (Index i = 0; i < count; ++i) {
        const bool is_missing = is_gap(numbers[i]);
        found |= is_missing ? 1 : 0;
        numbers[i] = marks ? (is_missing ? 1 : 0) : (is_missing ? 0 : numbers[i]);
      }
      *has_gaps |= found;
    });
  }

  void write_points(Index count) {
    std::array<Complex<T>*, lanes> to{};
    for (int lane = 0; lane < lanes; ++lane) to[lane] = static_cast<Complex<T>*>(lines_.to) + places_[lane].to;
    // Spare lanes repeat the last line, so they may as well write it again.
    const auto copy = [&](auto first_of) {
      for_points(std::min<Index>(count, lines_.to_count),
                 [=, step = lines_.to_step, scale = static_cast<T>(lines_.scale)](Index k, const Point& unscaled) {
                   const Point point = scaled(unscaled, scale);
                   unrolled<0, lanes>([&]<int Lane>(Constant<Lane>) {
                     first_of(Lane)[k * step] = {point.real[Lane], point.imag[Lane]};
                   });
                 });
    };
    if (are_neighbours(&Lines::Place::to)) return copy([first = to[0]](int lane) { return first + lane; });
    copy([=](int lane) { return to[lane]; });
  }

  void write_reals(Index spacing) {
    for_points(length_,
               [scale = static_cast<T>(lines_.scale)](Index /*k*/, Point& point) { point = scaled(point, scale); });
    const Index step = lines_.to_step;
    for (int lane = 0; lane < used_; ++lane) {
      const T* from = reinterpret_cast<const T*>(points_) + lane;
      const Index end = std::min<Index>({places_[lane].end, lines_.to_count, 2 * length_ / spacing});
      if (end <= 0) continue;
      T* to = static_cast<T*>(lines_.to) + places_[lane].to;
      for (Index i = 0; gaps_ != Gaps::marked && i < end; ++i) to[i * step] = from[i * spacing * lanes];
      for (Index i = 0; gaps_ == Gaps::marked && i < end; ++i) {
        if (from[i * spacing * lanes] > T{0.5}) to[i * step] = quiet_nan<T>();
      }
    }
  }

  void apply_filter(Index count) {
    gather(lines_.filter, &Lines::Place::filter, lines_.filter_step, count, filter_);
    for_points(count, [filter = filter_](Index k, Point& point) { point = point * conjugate(filter[k]); });
  }

  void untangle_pairs() {
    points_[length_] = points_[0];
    for_points(length_ / 2 + 1,
               [last = points_ + length_, roots = table_ + layout_.pair_roots()](Index k, Point& point) {
                 Point low = point;
                 Point high = last[-k];
                 untangle(low, high, roots[k]);
                 last[-k] = high;
                 point = low;
               });
  }

  void tangle_pairs() {
    if (lines_.filter != nullptr) apply_filter(length_ + 1);
    points_[0].imag = points_[length_].imag = Point{}.imag;
    for_points(length_, [to = spare_, last = points_ + length_, roots = table_ + layout_.pair_roots()](
                            Index k, const Point& point) { to[k] = tangled(point, last[-k], roots[k]); });
    std::swap(points_, spare_);
  }

  void run_stages() {
    Index done = 1;
    for (const int radix : radices_) {
      const auto run_one_of = [&]<int... Radices>(std::integer_sequence<int, Radices...>) {
        ((radix == Radices ? run_stage<T, Radices>(points_, spare_, table_, layout_.padded, done) : void()), ...);
      };
      run_one_of(std::integer_sequence<int, 2, 3, 4, 5, 7, 8, 11, 13>{});
      std::swap(points_, spare_);
      done *= radix;
    }
  }

  void transform(bool is_inverse) {
    const auto swap_parts = [&] {
      for_points(is_inverse ? length_ : 0, [](Index /*k*/, Point& point) { point = swapped(point); });
    };
    swap_parts();
    if (layout_.padded == length_) {
      run_stages();
    } else {
      const Complex<T>* chirp = table_ + layout_.chirp();
      const Complex<T>* spectrum = table_ + layout_.chirp_spectrum();
      for_points(length_, [=](Index k, Point& point) { point = point * chirp[k]; });
      clear(length_, layout_.padded);
      run_stages();
      for_points(layout_.padded, [=](Index k, Point& point) { point = swapped(point * spectrum[k]); });
      run_stages();
      for_points(length_, [=](Index k, Point& point) { point = swapped(point) * chirp[k]; });
    }
    swap_parts();
  }

  const Lines& lines_;
  TableLayout layout_;
  Index length_;
  const std::vector<int>& radices_;
  const Complex<T>* table_;
  Point* points_;
  Point* spare_;
  Point* filter_;
  Gaps gaps_;
  std::array<Lines::Place, lanes> places_{};
  int used_ = 0;
};

}  // namespace

void Transform::run_cpu(const Lines& lines, std::byte* workspace, Gaps gaps) const {
  const auto run_all = [&]<class T>(T /*zero*/) {
    LineBatch<T> batch(lines, layout_, stages(false), workspace, gaps);
    for (uint32_t first = 0; first < lines.count; first += Lanes<T>::count) batch.run(sweep_, first);
  };
  real_ == SLABFLOW_FLOAT32 ? run_all(0.0F) : run_all(0.0);
}

}  // namespace slabflow
