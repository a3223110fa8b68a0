#include "io/storage_options.hpp"

#include <bit>

#include "core/base/text.hpp"
#include "core/job/tree.hpp"
#include "io/codecs/filters.hpp"

namespace slabflow {

FormatSchema compression_options() {
  return {{.name = "compression", .kind = SLABFLOW_OPTION_CHOICE, .choices = "none gzip zstd"},
          {.name = "level", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 1},
          {.name = "chunks", .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_LIST, .minimum = 1}};
}

Compression compression_of(const OutputSpec& output, Compression::Method usual) {
  constexpr std::array default_levels{0, 2, 3};
  const auto method = static_cast<Compression::Method>(output.options.number("compression", usual));
  if (method == Compression::zstd && codec_for(zstd_filter) == nullptr)
    refuse({}, "this slabflow was built without zstd; use gzip");
  const FormatValue* level = output.options.given("level");
  if (level == nullptr) return {method, default_levels.at(method)};
  if (method == Compression::none)
    refuse(level->tree->key_where, "'level' is the level of compression, so it needs 'compression: gzip' or zstd");
  const int highest_level = method == Compression::gzip ? 9 : 22;
  if (level->numbers[0] > highest_level)
    refuse(level->where, "'level' must be at most {}, not {}", highest_level, level->numbers[0]);
  return {method, static_cast<int>(level->numbers[0])};
}

double encoding_cost_of(const Compression& compression) {
  // These are rough, from noisy counts of photons.
  constexpr std::array of_gzip{0.3, 0.35, 0.85, 1.0, 1.3, 2.5, 5.0, 12.0, 15.0};
  if (compression.method == Compression::gzip) return of_gzip.at(compression.level - 1);
  if (compression.method == Compression::none) return 0;
  return compression.level < 3 ? 0.2 * compression.level : 0.8 * std::pow(1.3, compression.level - 3);
}

Coords lengths_option(const OutputSpec& output, const char* name) {
  const FormatValue* lengths = output.options.given(name);
  if (lengths == nullptr) return {};
  if (lengths->numbers.size() > max_axes)
    refuse(lengths->where, "'{}' has {} axes, but an array may have {} at most", name, lengths->numbers.size(),
           max_axes);
  return Coords(std::vector<Index>(lengths->numbers.begin(), lengths->numbers.end()));
}

Coords default_chunk(const Coords& shape, Index elements) {
  // The axis that is cut gets a power of two. A block is made of whole chunks and tiles of everything that its pass
  // writes, so lengths that do not divide one another would make it huge.
  Coords chunk = contiguous_cell(shape, Coords::filled(shape.size(), 1), elements);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (chunk[axis] < shape[axis]) chunk[axis] = static_cast<Index>(std::bit_floor<uint64_t>(chunk[axis]));
  }
  return chunk;
}

void check_chunk_size(const Coords& chunk, DType dtype) {
  constexpr Index largest_bytes = Index{1} << 30;
  if (chunk.product() * bytes_of(dtype) > largest_bytes)
    refuse({}, "chunks of the shape {} would take more than {} each, which is the limit; give smaller 'chunks'",
           describe(chunk), describe_bytes(largest_bytes));
}

void require_array_for(const OutputSpec& output, const Coords& chunks) {
  const auto fits = [&](const SavedArray& array) { return array.shape.size() == chunks.size(); };
  if (!chunks.empty() && std::ranges::none_of(output.arrays, fits))
    refuse({}, "'chunks' has {}, but no array in this file has that many; give one length for each axis of the array",
           counted(chunks.size(), "axis", "axes"));
}

}  // namespace slabflow
