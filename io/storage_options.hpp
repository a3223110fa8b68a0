// The options for chunks and their compression, which several formats take. All throw UserError.
#pragma once

#include "core/base/output.hpp"
#include "io/codecs/encoder.hpp"

namespace slabflow {

/// `compression`, `level` and `chunks`.
FormatSchema compression_options();

Compression compression_of(const OutputSpec& output, Compression::Method usual = Compression::none);
/// Gives the SavedArray::encoding_cost of an array with this compression.
double encoding_cost_of(const Compression& compression);
/// Gives the lengths in an option such as `chunks`, or none if the job leaves it out.
Coords lengths_option(const OutputSpec& output, const char* name);

/// A run of up to so many elements.
Coords default_chunk(const Coords& shape, Index elements);
void check_chunk_size(const Coords& chunk, DType dtype);
/// Given chunks are for the arrays that have as many axes, of which there must be one.
void require_array_for(const OutputSpec& output, const Coords& chunks);

}  // namespace slabflow
