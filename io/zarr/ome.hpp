// The metadata of OME-NGFF images, versions 0.4 and 0.5.
#pragma once

#include "core/base/output.hpp"
#include "io/zarr/metadata.hpp"

namespace slabflow::zarr {

/// The path of an image's finest level. Empty if the group is no image.
std::string finest_level(const Entry& group);
/// Gives the axes of the level at this path. There are none unless the group is an image with such a level.
std::vector<Axis> axes_of_level(const Entry& group, const std::string& path);

/// The attributes of the group of an output that lay_out_image has laid out.
Json image_attributes(const OutputSpec& output, int version);

}  // namespace slabflow::zarr
