#include "io/zarr/layout.hpp"

#include <bit>
#include <numeric>

#include "core/base/text.hpp"
#include "io/dimensions.hpp"
#include "io/storage_options.hpp"
#include "io/zarr/zarr.hpp"

namespace slabflow::zarr {
namespace {

constexpr bool is_little_endian = std::endian::native == std::endian::little;

std::vector<Index> list_of(const Coords& coords) { return {coords.begin(), coords.end()}; }

Json codec(const char* name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

std::string numpy_name(DType dtype) {
  const char kind = dtype == SLABFLOW_BOOL ? 'b' : name_of(dtype)[0];
  return fmt::format("{}{}{}", bytes_of(dtype) == 1 ? '|' : (is_little_endian ? '<' : '>'), kind, bytes_of(dtype));
}

}  // namespace

FormatSchema output_options() {
  FormatSchema schema = compression_options();
  schema.push_back({.name = "shards", .kind = SLABFLOW_OPTION_INTEGER, .flags = SLABFLOW_OPTION_LIST, .minimum = 1});
  schema.push_back({.name = "version", .kind = SLABFLOW_OPTION_INTEGER, .minimum = 2, .maximum = 3});
  return schema;
}

Storage::Storage(const OutputSpec& output, bool is_image)
    : version(static_cast<int>(output.options.number("version", 3))),
      compression(compression_of(output, codec_for(zstd_filter) != nullptr ? Compression::zstd : Compression::gzip)),
      keys{version == 3, version == 3 || is_image ? '/' : '.'},
      chunks(lengths_option(output, "chunks")),
      shards(lengths_option(output, "shards")) {}

Coords Storage::inner_chunk(const SavedArray& array) const {
  Coords inner = array.chunk;
  for (int axis = 0; has_shards(array) && axis < inner.size(); ++axis)
    inner[axis] = std::min(chunks[axis], inner[axis]);
  return inner;
}

Json Storage::metadata_of(const SavedArray& array) const {
  const char* method = compression.method == Compression::zstd ? "zstd" : "gzip";
  Json metadata{{"zarr_format", version}, {"shape", list_of(array.shape)}};
  if (version == 2) {
    // xarray would take any fill value for a missing one.
    metadata.update(
        {{"chunks", list_of(array.chunk)},
         {"dtype", numpy_name(array.dtype)},
         {"fill_value", nullptr},
         {"order", "C"},
         {"filters", nullptr},
         {"compressor",
          compression.method == Compression::none ? Json() : Json{{"id", method}, {"level", compression.level}}},
         {"dimension_separator", std::string(1, keys.separator)}});
    return metadata;
  }
  const Json bytes = codec("bytes", {{"endian", is_little_endian ? "little" : "big"}});
  Json codecs = Json::array({bytes});
  if (compression.method != Compression::none) codecs.push_back(codec(method, {{"level", compression.level}}));
  if (compression.method == Compression::zstd) codecs.back()["configuration"]["checksum"] = false;
  if (has_shards(array)) {
    codecs = Json::array({codec("sharding_indexed", {{"chunk_shape", list_of(inner_chunk(array))},
                                                     {"codecs", codecs},
                                                     {"index_codecs", Json::array({bytes, {{"name", "crc32c"}}})},
                                                     {"index_location", "end"}})});
  }
  const Json zero = is_complex(array.dtype) ? Json{0.0, 0.0} : (array.dtype == SLABFLOW_BOOL ? Json(false) : Json(0));
  metadata.update({{"node_type", "array"},
                   {"data_type", name_of(array.dtype)},
                   {"chunk_grid", codec("regular", {{"chunk_shape", list_of(array.chunk)}})},
                   {"chunk_key_encoding", codec("default", {{"separator", "/"}})},
                   {"fill_value", zero},
                   {"codecs", codecs}});
  return metadata;
}

void choose_chunks(OutputSpec& output, const std::function<Coords(const SavedArray&)>& usual) {
  const Storage storage(output, false);
  const Coords& shards = storage.shards;
  const Coords& chunks = storage.chunks;
  output.folder_marks = metadata_names;
  if (!shards.empty() && storage.version == 2)
    refuse({}, "Zarr 2 has no shards; remove 'shards', or give 'version: 3'");
  if (!shards.empty() && chunks.size() != shards.size())
    refuse({}, "'shards' needs 'chunks' too, with the same number of axes");
  for (int axis = 0; axis < shards.size(); ++axis) {
    if (shards[axis] % chunks[axis] != 0)
      refuse({},
             "chunks of {} do not divide shards of {}; each length in 'shards' must be a multiple of that in 'chunks'",
             describe(chunks), describe(shards));
  }
  require_array_for(output, chunks);
  for (SavedArray& array : output.arrays) {
    array.encoding_cost = encoding_cost_of(storage.compression);
    array.chunk = chunks.size() == array.shape.size() ? chunks : usual(array);
    Index in_shard = 1;
    for (int axis = 0; axis < array.shape.size(); ++axis) {
      const Index length = std::max<Index>(array.shape[axis], 1);
      const Index chunk = array.chunk[axis] = std::clamp<Index>(array.chunk[axis], 1, length);
      if (storage.has_shards(array))
        array.chunk[axis] = std::min(shards[axis] / chunks[axis], ceil_div(length, chunk)) * chunk;
      in_shard *= array.chunk[axis] / chunk;
    }
    if (in_shard > most_chunks_in_shard)
      refuse({}, "shards of {} would have more than 2^22 chunks each; give smaller 'shards' or larger 'chunks'",
             describe(shards));
    check_chunk_size(storage.inner_chunk(array), array.dtype);
  }
}

void lay_out(OutputSpec& output) {
  flatten_paths(output);
  check_paths(output);
  for (const SavedArray& array : output.arrays) {
    const std::string name = std::filesystem::path(array.path).filename();
    if (array.path.find("/.") != std::string::npos || array.path.find("/zarr.json") != std::string::npos)
      refuse({}, "Zarr keeps names such as '{}' for its own files; save the array at another path", name);
  }
  choose_chunks(output, [](const SavedArray& array) {
    constexpr Index usual_bytes = 2 << 20;
    return default_chunk(array.bound.value_or(array.shape), usual_bytes / bytes_of(array.dtype));
  });
}

}  // namespace slabflow::zarr
