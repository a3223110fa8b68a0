// Numbers as lines of text.
#pragma once

#include "core/comm/sink.hpp"
#include "io/read/reader.hpp"
#include "io/text/options.hpp"

namespace slabflow::text_file {

/// The dataset, if there is one, is the name of a column.
std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

/// Has a CSV file begin each row with its coordinate along the first axis.
inline constexpr Option coordinates_option{.name = "coordinates", .kind = SLABFLOW_OPTION_FLAG};
/// A CSV file holds scalars as one row, or arrays as columns, under a header.
void lay_out_csv(OutputSpec& output);
std::unique_ptr<Sink> create_csv(const OutputSpec& output, const SinkContext& context);
/// The table of a sweep has a row for each point, with its params and its scalars.
std::unique_ptr<Sink> create_sweep_table(const OutputSpec& output, const SinkContext& context);
/// A plain file holds one array, with a line for each run of its last axis.
std::unique_ptr<Sink> create_plain(const OutputSpec& output, const SinkContext& context);

}  // namespace slabflow::text_file
