#pragma once

#include "io/read/conventions.hpp"
#include "io/tiff/pages.hpp"

namespace slabflow::tif {

/// Reads what GDAL's tags and ImageJ's description on the first page of a series say of its numbers.
void read_conventions(const Page& page, const Conventions& conventions);

}  // namespace slabflow::tif
