// The lines that one sweep of a transform takes, on either back end.
//
// A sweep reads each line from one array and writes its transform to another: those are its two "sides". "Points" are
// complex numbers, and "elements" those of the real side. Sweeps that work "in pairs" take a real line of 2N elements
// as N points.
#pragma once

#include "slabflow/element.hpp"

namespace slabflow {

enum class Sweep {
  forward,
  inverse,
  from_real,   ///< as many points as `to_count` asks for
  to_real,     ///< of an odd length, from the first half of the points
  from_pairs,  ///< real, of an even length
  to_pairs,
  filter  ///< forward, times the conjugate of the filter, and back
};

/// What becomes of real elements that are not finite.
enum class Gaps {
  kept,
  zeroed,  ///< they are read as 0, and noted
  marked   ///< they are read as 1 and all others as 0, and NaN is written where that comes to over a half
};

/// Where the lines of a sweep lie. Offsets and steps count in the type of their own side, which is real or complex.
struct Lines {
  static constexpr int most_axes = 12;

  /// One of the axes that the lines are counted along, from the fastest on.
  struct Axis {
    uint32_t extent;
    int64_t from;
    int64_t to;
    int64_t filter;
    // On the real side, a tile may reach beyond the array. Each axis adds index × weight + shift to a position. An axis
    // with a limit tests that position against the array's length, and the next axis begins a new one.
    int32_t weight = 0;
    int32_t shift = 0;
    int32_t limit = -1;
    bool runs_along = false;  ///< the position is that of the line's first element, along the line
  };

  struct Place {
    int64_t from;
    int64_t to;
    int64_t filter;
    int32_t begin;  ///< of the elements that exist on the real side
    int32_t end;
    bool exists;
  };

  const void* from;
  void* to;
  const void* filter;  ///< null, or the points whose conjugates multiply those of the line, also for `to_pairs`
  const void* tables;
  int32_t* has_gaps;
  int64_t from_first;
  int64_t from_step;
  int64_t to_step;
  int64_t filter_step;
  int32_t from_count;  ///< later points are 0
  int32_t to_count;    ///< later ones are not written
  double scale;
  uint32_t count;
  uint32_t first_extent;  ///< the first axis may be rounded up from this, with lines that do not exist
  int axis_count;
  Axis axes[most_axes];

  SLABFLOW_INLINE Place place_of(uint32_t line) const {
    Place place{from_first, 0, 0, 0, highest<int32_t>, line < count};
    int32_t position = 0;
    for (int i = 0; i < axis_count; ++i) {
      const Axis& axis = axes[i];
      const uint32_t rest = line / axis.extent;
      uint32_t index = line - rest * axis.extent;
      line = rest;
      if (i == 0 && index >= first_extent) {
        index = 0;
        place.exists = false;
      }
      place.from += index * axis.from;
      place.to += index * axis.to;
      place.filter += index * axis.filter;
      position += static_cast<int32_t>(index) * axis.weight + axis.shift;
      if (axis.limit < 0) continue;
      if (axis.runs_along) {
        place.begin = greater(-position, 0);
        place.end = lesser(place.end, axis.limit - position);
      } else if (position < 0 || position >= axis.limit) {
        place.end = 0;
      }
      position = 0;
    }
    return place;
  }
};

/// Where the parts of a transform's table begin. The twiddles come first. Those of a stage whose input is transforms of
/// n points begin at the index n-1.
struct TableLayout {
  int length;  ///< of the complex transform
  int padded;  ///< of the transforms that it is made of: `length`, or Bluestein's

  SLABFLOW_INLINE constexpr int pair_roots() const { return padded; }
  SLABFLOW_INLINE constexpr int chirp() const { return pair_roots() + length + 1; }
  SLABFLOW_INLINE constexpr int chirp_spectrum() const { return chirp() + length; }
  SLABFLOW_INLINE constexpr int size() const { return padded == length ? chirp() : chirp_spectrum() + padded; }
};

template <class T>
SLABFLOW_INLINE bool is_gap(T x) {
  return !(x - x == 0);  // NOLINT(misc-redundant-expression)
}

}  // namespace slabflow
