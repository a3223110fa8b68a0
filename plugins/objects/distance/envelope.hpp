// The squared distances of one line, as the lower envelope of parabolas. Both back ends use it.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

/// A squared distance where there is no zero.
template <class T>
SLABFLOW_INLINE T unreachable() {
  if constexpr (is_float<T>) {
    return bits_as<T>(uint64_t{0x7ff} << 52);
  } else {
    return highest<T>;
  }
}

/// Turns an element of the mask, which is a byte, into a squared distance. Any wider type is one already.
template <class T, class From>
SLABFLOW_INLINE T as_square(From x) {
  return sizeof(From) > 1 ? static_cast<T>(x) : (x != 0 ? unreachable<T>() : T{0});
}

/// The apex of a parabola.
struct alignas(16) Site {
  double position;
  double square;
};

/// Replaces the squares from `begin` to `end` with the lower envelope of their parabolas, and those of the elements
/// next to them. Whole numbers that fit int32 stay exact throughout. `line` and `sites` are like pointers.
template <class T, class Line, class Sites>
SLABFLOW_INLINE void lower_to_envelope(Line line, int length, int begin, int end, double spacing, Sites sites) {
  int count = 0;
  for (int i = greater(begin - 1, 0); i < lesser(end + 1, length); ++i) {
    if (line[i] == unreachable<T>()) continue;
    const Site next{static_cast<double>(i), static_cast<double>(line[i])};
    for (; count >= 2; --count) {
      const Site first = sites[count - 2];
      const Site middle = sites[count - 1];
      const double a = middle.position - first.position;
      const double b = next.position - middle.position;
      if ((a + b) * middle.square - b * first.square - a * next.square < a * b * (a + b) * (spacing * spacing)) break;
    }
    sites[count++] = next;
  }
  for (int i = begin, nearest = 0; count > 0 && i < end; ++i) {
    const auto square_via = [&](const Site& site) {
      const double distance = (static_cast<double>(i) - site.position) * spacing;
      return site.square + distance * distance;
    };
    double least = square_via(sites[nearest]);
    for (; nearest + 1 < count && square_via(sites[nearest + 1]) <= least; ++nearest)
      least = square_via(sites[nearest + 1]);
    line[i] = static_cast<T>(least);
  }
}

/// Nothing beyond a zero is nearer than that zero, so each stretch between zeros stands alone.
template <class T, class Line, class Sites>
SLABFLOW_INLINE void transform_line(Line line, int length, double spacing, Sites sites) {
  for (int begin = 0, end = 0; end < length; begin = end) {
    while (begin < length && line[begin] == 0) ++begin;
    end = begin;
    while (end < length && line[end] != 0) ++end;
    lower_to_envelope<T>(line, length, begin, end, spacing, sites);
  }
}

}  // namespace slabflow
