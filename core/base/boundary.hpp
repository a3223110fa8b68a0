// What lies beyond the edge of an array.
#pragma once

#include "core/base/view.hpp"

namespace slabflow {

enum class Mode : int32_t { reflect, mirror, nearest, wrap, constant, keep };
inline constexpr const char* mode_names = "reflect mirror nearest wrap constant keep";
/// A value for the start (0) and the end (1) of each axis.
template <class T>
using AtEnds = std::array<std::array<T, 2>, max_axes>;
using Modes = AtEnds<Mode>;

/// The index inside an axis of `length` that `index` stands for, or -1 for the constant.
SLABFLOW_INLINE Index extended_index(Index index, Index length, Mode mode) {
  if (index >= 0 && index < length) return index;
  if (mode == Mode::constant) return -1;
  if (mode == Mode::nearest || mode == Mode::keep || length == 1) return index < 0 ? 0 : length - 1;
  const Index period = mode == Mode::wrap ? length : (mode == Mode::reflect ? 2 * length : 2 * length - 2);
  Index phase = index < 0 ? index + period : index;
  if (phase < 0 || phase >= period) phase = (phase % period + period) % period;
  return phase < length ? phase : period - phase - (mode == Mode::reflect ? 1 : 0);
}

/// An order to fill the cells of `view` that lie outside `known` from those inside it.
struct GhostFill {
  View view;
  /// On an axis where the view passes this box, it holds every element that the mode refers to.
  Box known;
  Coords shape;  ///< of the whole array
  Modes modes{};
  /// The bits of `cval` in the view's type. Where constants meet, the later axis fills the corner.
  AtEnds<Index> constants{};
};

void fill_ghosts_on_host(const GhostFill& fill);

/// A box inside an array, and where it stands in a box that passes the array's edges periodically.
struct PeriodicPiece {
  Box inside;
  Box extended;
};

/// The box passes each edge by less than the array's length.
std::vector<PeriodicPiece> periodic_pieces(const Box& box, const Coords& shape);

}  // namespace slabflow
