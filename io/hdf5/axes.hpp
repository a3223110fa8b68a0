// The names and coordinates of a dataset's axes. The caller holds the lock.
#pragma once

#include "io/hdf5/dataset.hpp"

namespace slabflow::hdf5 {

/// Fills in the dataset's axes from its dimension scales, or else from `axes` as NeXus and Data Exchange have it. Its
/// dimension labels, if it has any, give the names.
void read_axes(hid_t file, const Opening& opening, Dataset& dataset);

}  // namespace slabflow::hdf5
