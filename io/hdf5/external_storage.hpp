#pragma once

#include "io/hdf5/dataset.hpp"

namespace slabflow::hdf5 {

/// Opens a dataset whose elements lie in raw files. The library would seek those in the working directory alone, and
/// give zeros beyond their ends. The caller holds the lock.
std::shared_ptr<Source> open_external(const Opening& opening, const Dataset& dataset);

}  // namespace slabflow::hdf5
