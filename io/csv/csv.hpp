// Scalars as one row, or arrays as columns, under a header.
#pragma once

#include "core/run/sink.hpp"

namespace slabflow::csv {

void lay_out(OutputSpec& output);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::csv
