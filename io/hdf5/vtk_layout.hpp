// VTKHDF: arrays as the points of an image, or the leaves of a tree as the cells of an unstructured grid.
// VTK's x is the last axis. A point lies in the middle of its element, so arrays and trees lie over one another.
#pragma once

#include "core/base/output.hpp"

namespace slabflow::hdf5 {

/// The entries of a tree: refine's own results in their order, and after them those that VTK needs.
enum TreeEntry { origins, sizes, points = 100, connectivity, offsets, cell_types, first_count };

/// Gives null if the output holds arrays.
const SavedStep* tree_of(const OutputSpec& output);

/// Where the elements lie. Without coordinates, or with the output's own `spacing`, the array's corner is at 0.
std::vector<Axis> places_of(const OutputSpec& output);

/// Whether these places need a rectilinear grid, since an image has even spacing.
bool is_stretched(const std::vector<Axis>& places);

/// The name under which VTK sees a saved array.
std::string vtk_name_of(const SavedArray& array);

}  // namespace slabflow::hdf5
