// The names and coordinates of a dataset's axes. The caller holds the lock.
#pragma once

#include "io/hdf5/dataset.hpp"

namespace slabflow::hdf5 {

/// An axis without a dimension scale is blank. `known` may be null.
std::vector<Axis> axes_of_scales(hid_t dataset, KnownAxes* known, const std::string& context);

/// Fills in the dataset's axes from its dimension scales, or else from `axes` as NeXus and Data Exchange have it. Its
/// dimension labels, if it has any, give the names.
void read_axes(hid_t file, const Opening& opening, Dataset& dataset);

}  // namespace slabflow::hdf5
