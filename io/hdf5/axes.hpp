// The names and coordinates of a dataset's axes. The caller holds the lock.
#pragma once

#include "io/hdf5/dataset.hpp"

namespace slabflow::hdf5 {

/// From its dimension scales, or else from its `axes` as NeXus and Data Exchange have them, or from its dimension
/// labels.
void read_axes(hid_t file, const Opening& opening, Dataset& dataset);

}  // namespace slabflow::hdf5
