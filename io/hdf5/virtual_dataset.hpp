#pragma once

#include "io/hdf5/dataset.hpp"

namespace slabflow::hdf5 {

/// Refuses a missing source, which the library would read as fill values without a word, and adds the sources to the
/// dataset's files. Gives a reader if each mapping is a plain box, and otherwise null. The caller holds the lock.
std::shared_ptr<Source> open_virtual(const Opening& opening, Dataset& dataset);

}  // namespace slabflow::hdf5
