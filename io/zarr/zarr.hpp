// Zarr 2 and 3 in folders, and OME-NGFF images in those.
#pragma once

#include "core/comm/sink.hpp"
#include "io/read/reader.hpp"

namespace slabflow::zarr {

/// The files of which a group or an array has one.
inline const std::vector<std::string> metadata_names{"zarr.json", ".zarray", ".zgroup"};

bool is_store(const std::filesystem::path& folder);
std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

FormatSchema output_options();
void lay_out(OutputSpec& output);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

FormatSchema image_options();
void lay_out_image(OutputSpec& output);
std::unique_ptr<Sink> create_image(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::zarr
