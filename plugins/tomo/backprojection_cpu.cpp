// Eight neighbouring pixels lie within eight columns of any projection, so one load and one permutation give each of
// them its column.
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "backprojection.hpp"

namespace tomo {
namespace {

using slabflow::Index;

constexpr int run_length = 8;
constexpr int runs_in_row = tile_edge / run_length;
/// The windows of so many projections stay in the first-level cache while all rows of a tile read them.
constexpr int angle_group = 16;
/// The columns that a tile can reach, and room for the last load.
constexpr int window = 56;

template <class T>
struct TileWork {
  /// Positions count from the first column of a window.
  struct View {
    T corner;  ///< the least position of the first run
    T along_x;
    T along_y;
    std::array<T, run_length> lanes;  ///< the position of each pixel of a run, from the least
  };
  using Window = std::array<T, window>;

  int angles = 0;
  std::array<View, angle_group> views;
  std::array<std::array<Window, slice_group>, angle_group> windows;
  std::array<std::array<std::array<T, tile_edge>, slice_group>, tile_edge> sums;

  T least_position(int angle, int y, int x) const {
    return views[angle].corner + static_cast<T>(y) * views[angle].along_y + static_cast<T>(x) * views[angle].along_x;
  }
};

template <class T>
void add_run(TileWork<T>& work, int slices, int y, int x) {
  for (int angle = 0; angle < work.angles; ++angle) {
    const T least = work.least_position(angle, y, x);
    const int first = static_cast<int>(least);
    for (int lane = 0; lane < run_length; ++lane) {
      const T position = least - static_cast<T>(first) + work.views[angle].lanes[lane];
      const int whole = std::min(static_cast<int>(position), run_length - 1);
      const T share = position - static_cast<T>(whole);
      for (int slice = 0; slice < slices; ++slice) {
        const T* columns = &work.windows[angle][slice][first + whole];
        T& sum = work.sums[y][slice][x + lane];
        sum = sum + columns[0] + share * (columns[1] - columns[0]);
      }
    }
  }
}

#if defined(__x86_64__)
/// The same arithmetic in vectors. `Runs` runs of a row go together, so that their sums do not wait for each other.
template <int Slices, int Runs>
__attribute__((target("avx2"))) void add_wide_runs(TileWork<float>& work, int first_slice, int y, int x) {
  __m256 sums[Runs][Slices];
  for (int i = 0; i < Runs * Slices; ++i)
    sums[i / Slices][i % Slices] =
        _mm256_loadu_ps(&work.sums[y][first_slice + i % Slices][x + i / Slices * run_length]);
  for (int angle = 0; angle < work.angles; ++angle) {
#pragma GCC unroll 4
    for (int run = 0; run < Runs; ++run) {
      const float least = work.least_position(angle, y, x + run * run_length);
      const int first = static_cast<int>(least);
      const __m256 positions =
          _mm256_set1_ps(least - static_cast<float>(first)) + _mm256_loadu_ps(work.views[angle].lanes.data());
      const __m256i wholes = _mm256_min_epi32(_mm256_cvttps_epi32(positions), _mm256_set1_epi32(run_length - 1));
      const __m256 shares = positions - _mm256_cvtepi32_ps(wholes);
#pragma GCC unroll 8
      for (int slice = 0; slice < Slices; ++slice) {
        const float* columns = &work.windows[angle][first_slice + slice][first];
        const __m256 left = _mm256_permutevar8x32_ps(_mm256_loadu_ps(columns), wholes);
        const __m256 right = _mm256_permutevar8x32_ps(_mm256_loadu_ps(columns + 1), wholes);
        sums[run][slice] = sums[run][slice] + left + shares * (right - left);
      }
    }
  }
  for (int i = 0; i < Runs * Slices; ++i)
    _mm256_storeu_ps(&work.sums[y][first_slice + i % Slices][x + i / Slices * run_length],
                     sums[i / Slices][i % Slices]);
}
#endif

template <class T>
void add_row(TileWork<T>& work, int slices, int y) {
#if defined(__x86_64__)
  if constexpr (sizeof(T) == sizeof(float)) {
    if (__builtin_cpu_supports("avx2")) {
      for (int x = 0; slices == slice_group && x < tile_edge; x += run_length)
        add_wide_runs<slice_group, 1>(work, 0, y, x);
      for (int slice = 0; slice < slices % slice_group; ++slice) add_wide_runs<1, runs_in_row>(work, slice, y, 0);
      return;
    }
  }
#endif
  for (int x = 0; x < tile_edge; x += run_length) add_run(work, slices, y, x);
}

template <class T>
class TileSmearer {
 public:
  TileSmearer(const Smearing& call, int first_slice, int top, int left)
      : call_(call),
        first_slice_(first_slice),
        slices_(std::min(slice_group, call.extents[0] - first_slice)),
        top_(top),
        left_(left) {}

  void run(TileWork<T>& work) const {
    work.sums = {};
    for (int first = 0; first < call_.angles && call_.touches_circle(top_, left_, tile_edge, tile_edge);
         first += angle_group) {
      work.angles = std::min(angle_group, call_.angles - first);
      for (int angle = 0; angle < work.angles; ++angle) load(first + angle, work.views[angle], work.windows[angle]);
      for (int y = 0; y < tile_edge; ++y) add_row(work, slices_, y);
    }
    const int height = std::min(tile_edge, call_.origin[0] + call_.extents[1] - top_);
    const int width = std::min(tile_edge, call_.origin[1] + call_.extents[2] - left_);
    for (int i = 0; i < slices_ * height; ++i) {
      const int y = i % height;
      T* row = static_cast<T*>(call_.slices) + (first_slice_ + i / height) * call_.strides[0] +
               (top_ + y - call_.origin[0]) * call_.strides[1] + (left_ - call_.origin[1]);
      for (int x = 0; x < width; ++x) row[x] = call_.is_inside(top_ + y, left_ + x) ? work.sums[y][i / height][x] : 0;
    }
  }

 private:
  void load(int angle, typename TileWork<T>::View& view,
            std::array<typename TileWork<T>::Window, slice_group>& windows) const {
    const Complex<double> direction = call_.directions[angle];
    const double corner = call_.position(direction, top_, left_);
    const double backwards = std::min(direction.real, 0.0);
    // Rounding must not take a position below the window.
    const double first = std::floor(corner + (tile_edge - 1) * (backwards + std::min(-direction.imag, 0.0)) - 0x1p-10);
    view = {static_cast<T>(corner + (run_length - 1) * backwards - first),
            static_cast<T>(direction.real),
            static_cast<T>(-direction.imag),
            {}};
    for (int lane = 0; lane < run_length; ++lane)
      view.lanes[lane] = static_cast<T>(lane * direction.real - (run_length - 1) * backwards);
    const auto column = static_cast<Index>(first);
    const Index begin = std::clamp<Index>(-column, 0, window);
    const Index end = std::clamp<Index>(call_.columns - column, begin, window);
    for (int slice = 0; slice < slices_; ++slice) {
      const T* row = static_cast<const T*>(call_.projections) + angle * call_.angle_stride +
                     (first_slice_ + slice) * call_.row_stride;
      if (end - begin < window) windows[slice] = {};
      if (end > begin) std::copy(row + column + begin, row + column + end, windows[slice].begin() + begin);
      // Projections lie too far apart for the processor to foresee the next ones.
      for (Index ahead = begin; angle + angle_group < call_.angles && ahead < end; ahead += 16)
        __builtin_prefetch(row + angle_group * call_.angle_stride + column + ahead, 0, 2);
    }
  }

  const Smearing& call_;
  int first_slice_;
  int slices_;
  int top_;
  int left_;
};

template <class T>
void smear(const Smearing& call) {
  TileWork<T> work;
  for (int slice = 0; slice < call.extents[0]; slice += slice_group) {
    for (int y = 0; y < call.extents[1]; y += tile_edge) {
      for (int x = 0; x < call.extents[2]; x += tile_edge)
        TileSmearer<T>(call, slice, call.origin[0] + y, call.origin[1] + x).run(work);
    }
  }
}

}  // namespace

void smear_on_cpu(const Smearing& call, slabflow::DType real) {
  real == SLABFLOW_FLOAT32 ? smear<float>(call) : smear<double>(call);
}

}  // namespace tomo
