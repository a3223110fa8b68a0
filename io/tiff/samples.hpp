#pragma once

#include "io/tiff/pages.hpp"

namespace slabflow::tif {

/// Turns a strip or a tile, as libtiff has decoded it, into elements. `to` is dense, and has the axes of
/// TiffFile::read. `stored` is its memory if samples are whole words, and is overwritten. `swapped` says that libtiff
/// has changed the byte order.
void to_elements(const Page& page, bool swapped, std::byte* stored, const View& to);

}  // namespace slabflow::tif
