// Which bin of a histogram a value falls in.
#pragma once

#include "plugins/reduce/ranking.hpp"

namespace slabflow {

/// The claims to the least and the greatest finite element.
template <class T>
struct FiniteRange {
  RankKey<T> claims[2];

  SLABFLOW_INLINE void include(T x) {
    const bool finite = !is_nan(x * T{0} * 1);
    claims[0] = greater(claims[0], finite ? ~rank_key(x) : 0);
    claims[1] = greater(claims[1], finite ? rank_key(x) : 0);
  }
};

/// Bins of equal width, by NumPy's rule in float64: each holds its lower edge, and the last its upper edge too.
struct Binning {
  /// Adding this to a small float leaves the nearest whole number in its lowest bits.
  static constexpr float rounder = 0x1.8p23F;

  double low;
  double high;
  double width;
  double per_unit;
  int bins;
  /// The whole number nearest to x × scale + offset estimates the bin of x. The estimate is right if the two are no
  /// further apart than `certain`.
  float scale;
  float offset;
  float certain;

  SLABFLOW_INLINE double edge(int i) const { return i == bins ? high : i * width + low; }
  SLABFLOW_INLINE bool holds(int bin) const { return static_cast<uint32_t>(bin) < static_cast<uint32_t>(bins); }

  /// -1 for what is outside the range, and for NaN.
  SLABFLOW_INLINE int locate(double x) const {
    if (!(x >= low && x <= high)) return -1;
    const int near = lesser(static_cast<int>((x - low) * per_unit), bins - 1);
    if (x < edge(near)) return near - 1;
    return near + 1 < bins && x >= edge(near + 1) ? near + 1 : near;
  }

  /// Sets `bin`, quickly where float32 will do, and says whether it is right. It may lie outside the bins.
  template <class T>
  SLABFLOW_INLINE bool estimate(T x, int& bin) const {
    if constexpr (digits<float> < digits<T>) {
      bin = locate(static_cast<double>(x));
      return true;
    } else {
      const float position = multiply_add(static_cast<float>(x), scale, offset);
      const float rounded = position + rounder;
      bin = static_cast<int>(bits_as<uint32_t>(rounded) - bits_as<uint32_t>(rounder));
      return fabsf(position - (rounded - rounder)) <= certain;
    }
  }
};

}  // namespace slabflow
