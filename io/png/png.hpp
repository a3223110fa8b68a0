// A quick look at an image, a plane of a volume, or a tree with the outlines of its leaves.
#pragma once

#include "core/comm/sink.hpp"

namespace slabflow::png {

FormatSchema output_options();
void lay_out(OutputSpec& output);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::png
