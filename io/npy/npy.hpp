// NumPy's format for one array.
#pragma once

#include "core/comm/sink.hpp"
#include "io/read/reader.hpp"

namespace slabflow::npy {

std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::npy
