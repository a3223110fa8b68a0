#include "core/base/boundary.hpp"

namespace slabflow {

namespace {

void fill_with(Index bits, const View& target) {
  copy_on_host({reinterpret_cast<std::byte*>(&bits), target.dtype, target.box, Coords::filled(target.box.axes(), 0)},
               target);
}

/// Fills the constant ghosts again in the order of the axes, if that can change a corner.
void refill_corners(const GhostFill& fill) {
  const Box& box = fill.view.box;
  if (std::all_of(fill.constants.begin(), fill.constants.begin() + box.axes(),
                  [&](const auto& ends) { return ends[0] == fill.constants[0][0] && ends[1] == ends[0]; }))
    return;
  for (int axis = 0; axis < box.axes(); ++axis) {
    const std::array beyond{box.with_range(axis, box.lo[axis], 0),
                            box.with_range(axis, fill.shape[axis], box.hi[axis])};
    for (const int end : {0, 1}) {
      if (fill.modes[axis][end] == Mode::constant) fill_with(fill.constants[axis][end], fill.view.at(beyond.at(end)));
    }
  }
}

}  // namespace

void fill_ghosts_on_host(const GhostFill& fill) {
  const View& view = fill.view;
  Box filled = intersection(view.box, fill.known);
  for (int axis = 0; axis < view.box.axes(); ++axis) {
    // A wrapped ghost comes from the far side, which may lie outside the view and needs its inner ghosts too.
    if (fill.modes[axis][0] == Mode::wrap && filled.extent(axis) < view.box.extent(axis))
      filled = filled.with_range(axis, fill.known.lo[axis], fill.known.hi[axis]);
  }
  // Inner axes first, so that the outer ones copy long rows whose own ghosts are already there.
  for (int axis = view.box.axes() - 1; axis >= 0; --axis) {
    const auto fill_layer = [&](Index index) {
      const View target = view.at(filled.with_range(axis, index, index + 1));
      const int end = index < 0 ? 0 : 1;
      const Index source = extended_index(index, fill.shape[axis], fill.modes[axis][end]);
      if (source < 0) return fill_with(fill.constants[axis][end], target);
      copy_on_host(view.at(filled.with_range(axis, source, source + 1)), target);
    };
    for (Index index = view.box.lo[axis]; index < filled.lo[axis]; ++index) fill_layer(index);
    for (Index index = filled.hi[axis]; index < view.box.hi[axis]; ++index) fill_layer(index);
    filled = filled.with_range(axis, view.box.lo[axis], view.box.hi[axis]);
  }
  refill_corners(fill);
}

std::vector<PeriodicPiece> periodic_pieces(const Box& box, const Coords& shape) {
  const BoxGrid periods(box, shape, Coords::filled(shape.size(), 0));
  std::vector<PeriodicPiece> pieces;
  for (Index i = 0; i < periods.size(); ++i) {
    PeriodicPiece& piece = pieces.emplace_back(PeriodicPiece{periods[i], periods[i]});
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Index shift = round_down(piece.extended.lo[axis], shape[axis]);
      piece.inside.lo[axis] -= shift;
      piece.inside.hi[axis] -= shift;
    }
  }
  return pieces;
}

}  // namespace slabflow
