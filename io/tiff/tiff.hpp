// TIFF: read through libtiff, and written by all ranks at once.
#pragma once

#include "core/comm/sink.hpp"
#include "io/read/reader.hpp"

namespace slabflow::tif {

/// The dataset is empty, the number of a series, or `pages`.
std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

FormatSchema output_options();
void lay_out(OutputSpec& output);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

std::string version();

}  // namespace slabflow::tif
