// A plot of arrays with one axis, of a histogram, or of a loop's records.
#pragma once

#include "core/comm/sink.hpp"

namespace slabflow::svg {

FormatSchema output_options();
void lay_out(OutputSpec& output);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::svg
