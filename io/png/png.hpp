// A quick look at an image, the middle slice of a volume, or a tree with the outlines of its leaves.
#pragma once

#include "core/comm/sink.hpp"

namespace slabflow::png {

inline constexpr Option colormap_option{.name = "colormap", .kind = SLABFLOW_OPTION_CHOICE, .choices = "color gray"};
inline constexpr Option labels_option{.name = "labels", .kind = SLABFLOW_OPTION_FLAG};

void lay_out(OutputSpec& output);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::png
