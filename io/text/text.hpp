// Numbers as lines of text.
#pragma once

#include "core/comm/sink.hpp"
#include "io/read/reader.hpp"
#include "io/text/options.hpp"

namespace slabflow::text_file {

/// The dataset, if there is one, is the name of a column.
std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

/// Scalars as one row, or arrays as columns, under a header.
inline constexpr Option coordinates_option{.name = "coordinates", .kind = SLABFLOW_OPTION_FLAG};
void lay_out_csv(OutputSpec& output);
std::unique_ptr<Sink> create_csv(const OutputSpec& output, const SinkContext& context);
/// One array, with a line for each run of its last axis.
/// A row for each point of a sweep, with its params and its scalars.
std::unique_ptr<Sink> create_sweep_table(const OutputSpec& output, const SinkContext& context);
std::unique_ptr<Sink> create_plain(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::text_file
