// Tells other programs what the arrays of a finished file mean. The caller holds the lock.
#pragma once

#include "core/base/output.hpp"
#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

enum class Flavour { plain, nexus, netcdf, vtk };

/// Adds units and dimension scales, and for NeXus an NXdata group. It changes nothing that the file has.
void describe_arrays(const OutputSpec& output, Flavour flavour, hid_t file);

}  // namespace slabflow::hdf5
