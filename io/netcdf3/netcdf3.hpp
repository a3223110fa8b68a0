// Classic netCDF files as inputs.
#pragma once

#include "io/read/reader.hpp"

namespace slabflow::netcdf3 {

std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

}  // namespace slabflow::netcdf3
