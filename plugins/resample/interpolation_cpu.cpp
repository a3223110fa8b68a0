// Interpolates a stretch of a row at a time, along one axis after another.
#include "plugins/resample/interpolation.hpp"
#include "slabflow/private/simd.hpp"

namespace slabflow {
namespace {

constexpr int longest_stretch = 128;
/// The offset of a tap beyond the edge. Any sum of offsets that includes it is negative, and then the constant is read.
constexpr Index outside = lowest<Index> / 8;

template <class T, int Order>
class StretchSampler {
 public:
  StretchSampler(const Resampling& call, int axes) : call_(call), axes_(axes) {}

  void run() {
    const int last = axes_ - 1;
    Index rows = 1;
    for (int axis = 0; axis < last; ++axis) rows *= call_.extents[axis];
    for (Index first = 0; first < call_.extents[last]; first += longest_stretch) {
      length_ = static_cast<int>(std::min<Index>(longest_stretch, call_.extents[last] - first));
      for (Index row = 0; row < rows; ++row) {
        std::array<Index, max_axes> indices{};
        indices[last] = call_.origin[last] + first;
        Index offset = first * call_.strides[last];
        for (Index axis = last - 1, rest = row; axis >= 0; rest /= call_.extents[axis--]) {
          indices[axis] = call_.origin[axis] + rest % call_.extents[axis];
          offset += rest % call_.extents[axis] * call_.strides[axis];
        }
        for (int axis = 0; axis < axes_; ++axis) {
          if (row == 0 || axis < last || call_.maps[last].kind == AxisMap::Kind::slanted) find_taps(axis, indices);
        }
        sample(0, 0, nowhere_, static_cast<T*>(call_.output) + offset);
      }
    }
  }

 private:
  using Offsets = std::array<Index, longest_stretch>;
  struct AxisTaps {
    bool varies;  ///< along the stretch; otherwise only the first entries hold
    int count;
    std::array<Offsets, tap_count(Order)> offsets;
    std::array<T, longest_stretch> fractions;
  };

  void find_taps(int axis, std::array<Index, max_axes> indices) {
    const AxisMap& map = call_.maps[axis];
    AxisTaps& own = taps_[axis];
    own.varies = map.slopes[axes_ - 1] != 0;
    const auto find = [&]<class Found>(Found /*kind*/) {
      own.count = Found::count;
      for (int i = 0; i < (own.varies ? length_ : 1); ++i, ++indices[axes_ - 1]) {
        const Found found = Found::at(call_, axis, map.kind, axes_, indices.data());
        own.fractions[i] = found.fraction;
        for (int tap = 0; tap < Found::count; ++tap)
          own.offsets[tap][i] = found.are_outside[tap] ? outside : found.offsets[tap];
      }
    };
    map.kind == AxisMap::Kind::whole ? find(Taps<T, 0>{}) : find(Taps<T, Order>{});
    if (!own.varies) std::fill_n(own.fractions.begin() + 1, length_ - 1, own.fractions[0]);
  }

  /// The offset of each element is `common` plus its own.
  __attribute__((noinline)) void sample(int axis, Index common, const Offsets& offsets, T* results) const {
    const int length = length_;
    if (axis == axes_ || axis == max_axes) {
      const auto constant = bits_as<T>(static_cast<BitsOf<T>>(call_.constant));
      const auto* input = static_cast<const T*>(call_.input);
      for (int i = 0; i < length; ++i) results[i] = common + offsets[i] < 0 ? constant : input[common + offsets[i]];
      return;
    }
    const AxisTaps& own = taps_[axis];
    std::array<std::array<T, longest_stretch>, tap_count(Order)> values;
    for (int tap = 0; tap < own.count; ++tap) {
      T* target = own.count == 1 ? results : values[tap].data();
      if (!own.varies || &offsets == &nowhere_) {
        sample(axis + 1, common + (own.varies ? 0 : own.offsets[tap][0]), own.varies ? own.offsets[tap] : offsets,
               target);
        continue;
      }
      Offsets sums;
      for (int i = 0; i < length; ++i) sums[i] = offsets[i] + own.offsets[tap][i];
      sample(axis + 1, common, sums, target);
    }
    if constexpr (Order > 0) {
      vectorized([&, results, count = own.count > 1 ? length : 0] {
        for (int i = 0; i < count; ++i) {
          T line[tap_count(Order)];
          for (int tap = 0; tap <= Order; ++tap) line[tap] = values[tap][i];
          results[i] = interpolated<Order>(line, own.fractions[i]);
        }
      });
    }
  }

  const Resampling& call_;
  int axes_;
  int length_ = 0;
  Offsets nowhere_{};
  std::array<AxisTaps, max_axes> taps_;
};

}  // namespace

void Interpolation::run_cpu(const Call& call) const {
  const Resampling own = resampling_of(call);
  const Block& output = call.output();
  const auto with_order = [&]<class T>(T /*zero*/) {
    order_ == 1 ? StretchSampler<T, 1>(own, output.ndim).run() : StretchSampler<T, 3>(own, output.ndim).run();
  };
  if (order_ > 0) return output.dtype == SLABFLOW_FLOAT32 ? with_order(0.0F) : with_order(0.0);
  with_type(output.dtype, [&](auto zero) { StretchSampler<BitsOf<decltype(zero)>, 0>(own, output.ndim).run(); });
}

}  // namespace slabflow
