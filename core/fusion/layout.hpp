// How the threads of a fused kernel share a box.
//
// A warp takes a strip of 128 columns, four for each lane, and slides along another axis. What a window needs of
// earlier rows stays in registers, and what it needs of other columns comes from other lanes. If windows reach along a
// third axis, a lane takes several rows of that one. Strips overlap by the sum of the reaches, so warps never wait for
// each other.
#pragma once

#include <optional>

#include "core/fusion/program.hpp"

namespace slabflow::fusion {

inline constexpr int strip_columns = 128;
inline constexpr int block_threads = 128;

struct Layout {
  int slide_axis = 0;
  int row_axis = -1;  ///< the third axis, if there is one
  int rows = 1;
  int column_halo = 0;  ///< on each side of a strip
  int run_up = 0;       ///< the steps of a slide before its first result
  int unrolled_steps = 1;
  /// A thread loads the inputs of all unrolled steps before it takes the first.
  bool loads_ahead = false;
  /// The number of terms that a lane evaluates, counted over all its rows.
  int terms = 0;
  int registers = 0;  ///< about what a thread needs
  /// For each term, how far from an output's element it is needed.
  std::vector<Offset> reach{};
};

/// Chooses a layout. It gives nothing if the program cannot be one kernel, or would be slower as one than as several.
std::optional<Layout> lay_out(const Program& program);

}  // namespace slabflow::fusion
