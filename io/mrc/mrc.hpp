// MRC2014 and CCP4 files as inputs. Shapes are those that the package mrcfile gives.
#pragma once

#include "io/read/reader.hpp"

namespace slabflow::mrc {

/// By the word MAP in its header, or for older files by its extension.
bool is_mrc(const File& file);

std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

}  // namespace slabflow::mrc
