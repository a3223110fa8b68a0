#pragma once

#include "io/hdf5/dataset.hpp"
#include "io/read/conventions.hpp"

namespace slabflow::hdf5 {

/// Reads what CF and NeXus attributes say of a dataset's numbers. The caller holds the lock.
void read_conventions(hid_t file, const Dataset& dataset, const Conventions& conventions);

}  // namespace slabflow::hdf5
