#include "io/zarr/metadata.hpp"

#include <fcntl.h>

#include <bit>

#include "core/base/text.hpp"
#include "io/read/conventions.hpp"
#include "io/read/plain_source.hpp"

namespace slabflow::zarr {
namespace {

namespace fs = std::filesystem;

constexpr Index longest_metadata = 64 << 20;
constexpr int deepest_metadata = 64;
constexpr Index largest_chunk = Index{1} << 31;
constexpr bool is_big_endian = std::endian::native == std::endian::big;

/// Python writes NaN and the infinities as bare words, which JSON does not have. This puts them in quotes.
std::string with_words_quoted(std::string_view text) {
  std::string quoted;
  bool is_in_string = false;
  while (!text.empty()) {
    size_t length = is_in_string && text[0] == '\\' ? 2 : 1;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"})
      length = !is_in_string && text.starts_with(word) ? word.size() : length;
    is_in_string = is_in_string != (text[0] == '"');
    const char* quote = length > 2 ? "\"" : "";
    quoted.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(std::min(length, text.size()));
  }
  return quoted;
}

Json read_json(const fs::path& path) {
  const File file(path, O_RDONLY);
  if (file.size() > longest_metadata)
    refuse({path}, "this metadata file is larger than 64 MiB, which is the most that slabflow reads");
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > deepest_metadata)
      refuse({path}, "the JSON in this metadata file is nested more than {} deep", deepest_metadata);
    return true;
  };
  Json object = Json::parse(with_words_quoted(file.head(longest_metadata)), limit_depth, false);
  if (!object.is_object()) refuse({path}, "it is damaged: it holds no JSON object");
  return object;
}

Coords lengths_in(const Json& list, Index least) {
  std::vector<Index> lengths;
  if (!list.is_array()) refuse({}, "its metadata have {} where a list of lengths should be", excerpt(list.dump()));
  for (const Json& length : list) {
    if (!length.is_number_integer() || length.get<Index>() < least)
      refuse({}, "its metadata have {} where a list of lengths should be", excerpt(list.dump()));
    lengths.push_back(length);
  }
  return checked_shape(lengths);
}

StoredType type_named(const std::string& name) {
  if (name == "float16") return {SLABFLOW_FLOAT32, false, true};
  for (int number = 0; number < dtype_count; ++number) {
    if (name == name_of(static_cast<DType>(number))) return {static_cast<DType>(number)};
  }
  refuse({}, "it holds {}, which is not a type of number that slabflow reads", excerpt(name));
}

/// Such as `<u2`.
StoredType numpy_type(const std::string& text) {
  const std::map<char, const char*> kinds{{'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
  const std::optional<HostArray> bytes =
      text.size() > 2 && text.size() < 5 ? parse_number(text.substr(2)) : std::nullopt;
  if (text == "|b1") return {SLABFLOW_BOOL};
  StoredType type = type_named(
      bytes && kinds.contains(text[1]) ? fmt::format("{}{}", kinds.at(text[1]), 8 * bytes->get<Index>()) : text);
  type.swapped = text[0] == (is_big_endian ? '<' : '>');
  return type;
}

std::string text_in(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }
/// Version 3 lets a name stand for a whole object.
std::string name_in(const Json& value) { return value.is_object() ? text_in(value.at("name")) : text_in(value); }
Json configuration_of(const Json& value) {
  return value.is_object() ? value.value("configuration", Json::object()) : Json::object();
}

Filter filter_named(std::string name, const Json& settings) {
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  const auto found = std::ranges::find(zarr_codecs(), name, &Codec::name);
  if (found != zarr_codecs().end()) return {&*found, {settings.value("elementsize", 4U)}};
  std::vector<std::string> known;
  for (const Codec& codec : zarr_codecs()) known.emplace_back(codec.name);
  refuse({}, "it needs the codec '{}', and this slabflow has only {}", excerpt(name), fmt::join(known, ", "));
}

bool is_swapped(const Json& bytes_codec) {
  return configuration_of(bytes_codec).value("endian", "little") == (is_big_endian ? "little" : "big");
}

char separator_in(const std::string& text) {
  if (text != "/" && text != ".")
    refuse({}, "its chunk names use the separator '{}', but only '/' and '.' are valid", excerpt(text));
  return text[0];
}

void add_codecs(const Json& codecs, ArrayLayout& layout) {
  for (const Json& codec : codecs) {
    const std::string name = name_in(codec);
    const Json settings = configuration_of(codec);
    if (name == "transpose") {
      const Coords order = lengths_in(settings.at("order"), 0);
      if (!std::ranges::is_permutation(order, layout.order))
        refuse({}, "its codec 'transpose' does not name each axis once");
      const Coords before = layout.order;
      for (int axis = 0; axis < order.size(); ++axis) layout.order[axis] = before[static_cast<int>(order[axis])];
    } else if (name == "bytes") {
      layout.type.swapped = is_swapped(codec);
    } else if (name != "sharding_indexed") {
      layout.codecs.push_back(filter_named(name, settings));
    } else if (layout.sharding || codecs.size() > 1) {
      refuse({},
             "its codec 'sharding_indexed' is nested, or combined with another codec, which slabflow does not read");
    } else {
      Sharding& sharding =
          layout.sharding.emplace(Sharding{layout.chunk, settings.value("index_location", "end") == "end"});
      layout.chunk = lengths_in(settings.at("chunk_shape"), 1);
      for (const Json& own : settings.at("index_codecs")) {
        if (name_in(own) == "bytes") sharding.is_index_swapped = is_swapped(own);
        if (name_in(own) == "crc32c") sharding.index_codecs.push_back(filter_named("crc32c", Json::object()));
        if (name_in(own) != "bytes" && name_in(own) != "crc32c")
          refuse({}, "the index of its shards needs the codec '{}', which slabflow does not support there",
                 excerpt(name_in(own)));
      }
      add_codecs(settings.at("codecs"), layout);
    }
  }
}

void parse_version_2(const Json& metadata, ArrayLayout& layout) {
  layout.chunk = lengths_in(metadata.at("chunks"), 1);
  layout.type = numpy_type(text_in(metadata.at("dtype")));
  if (metadata.value("order", "C") == "F") std::reverse(&layout.order[0], &layout.order[0] + layout.order.size());
  const Json separator = metadata.value("dimension_separator", Json());
  layout.keys = {false, separator.is_null() ? '.' : separator_in(separator)};
  Json codecs = metadata.value("filters", Json());
  if (const Json compressor = metadata.value("compressor", Json()); !compressor.is_null()) codecs.push_back(compressor);
  for (const Json& codec : codecs) layout.codecs.push_back(filter_named(codec.at("id"), codec));
}

void parse_version_3(const Json& metadata, ArrayLayout& layout) {
  const Json& grid = metadata.at("chunk_grid");
  if (name_in(grid) != "regular")
    refuse({}, "its grid of chunks is '{}', but slabflow reads only a regular grid", excerpt(name_in(grid)));
  for (const Json& transformer : metadata.value("storage_transformers", Json::array()))
    refuse({}, "it needs the storage transformer '{}', which slabflow does not support", excerpt(name_in(transformer)));
  layout.chunk = lengths_in(configuration_of(grid).at("chunk_shape"), 1);
  layout.type = type_named(name_in(metadata.at("data_type")));
  const Json& keys = metadata.at("chunk_key_encoding");
  if (name_in(keys) != "default" && name_in(keys) != "v2")
    refuse({}, "its chunks are named by the unknown rule '{}'", excerpt(name_in(keys)));
  layout.keys.has_prefix = name_in(keys) == "default";
  layout.keys.separator = separator_in(configuration_of(keys).value("separator", layout.keys.has_prefix ? "/" : "."));
  add_codecs(metadata.at("codecs"), layout);
}

HostArray fill_in(const Json& value, const StoredType& type) {
  HostArray fill(type.dtype, {});
  if (value.is_null()) return fill;
  if (is_complex(type.dtype) && value.is_array() && value.size() == 2) {
    const Index size = bytes_of(type.dtype) / 2;
    for (const int part : {0, 1})
      std::memcpy(fill.data() + part * size, fill_in(value[part], {part_type_of(type.dtype)}).data(), size);
    return fill;
  }
  if (value.is_string() && value.get<std::string>().starts_with("0x") && !is_complex(type.dtype)) {
    fill.words()[0] = static_cast<Index>(std::strtoull(value.get<std::string>().c_str(), nullptr, 16));
    StoredType{type.dtype, false, type.half}.to_native(fill.data(), 1);
    return fill;
  }
  const std::optional<HostArray> number = number_in(value);
  if (!number) refuse({}, "its fill value, {}, is not a number", excerpt(value.dump()));
  fill.words()[0] = number->converted(part_type_of(type.dtype)).words()[0];
  return fill;
}

void check_chunks(const ArrayLayout& layout) {
  const Coords& outer = layout.sharding ? layout.sharding->shape : layout.chunk;
  if (layout.chunk.size() != layout.shape.size() || outer.size() != layout.shape.size())
    refuse({}, "its chunks and its shape differ in their number of axes");
  if (layout.chunk.product() * bytes_of(layout.type.dtype) > largest_chunk)
    refuse({}, "its chunks of {} have more than 2 GiB each", describe(layout.chunk));
  for (int axis = 0; axis < outer.size(); ++axis) {
    if (outer[axis] % layout.chunk[axis] != 0)
      refuse({}, "its chunks of {} do not divide its shards of {}", describe(layout.chunk), describe(outer));
  }
  if (outer.product() / layout.chunk.product() > most_chunks_in_shard)
    refuse({}, "its shards have more than 2^22 chunks each");
  if (layout.codecs.size() > 16) refuse({}, "it has more than 16 codecs");
}

}  // namespace

std::optional<Entry> Entry::at(const fs::path& folder) {
  std::error_code absent;
  for (const std::string name : {"zarr.json", ".zarray", ".zgroup"}) {
    if (!fs::is_regular_file(folder / name, absent)) continue;
    Entry entry{folder,        folder / name, name == "zarr.json" ? 3 : 2, name == ".zarray", read_json(folder / name),
                Json::object()};
    if (entry.metadata["zarr_format"] != entry.version)
      refuse({entry.file}, "its 'zarr_format' should be {}", entry.version);
    if (entry.version == 3) entry.is_array = entry.metadata["node_type"] == "array";
    if (entry.version == 3 && entry.metadata["attributes"].is_object()) entry.attributes = entry.metadata["attributes"];
    if (entry.version == 2 && fs::is_regular_file(folder / ".zattrs", absent))
      entry.attributes = read_json(folder / ".zattrs");
    return entry;
  }
  return std::nullopt;
}

std::string KeyEncoding::key_of(const Coords& position) const {
  std::string key = has_prefix ? "c" : "";
  for (const Index number : position) key += (key.empty() ? "" : std::string(1, separator)) + std::to_string(number);
  return key.empty() ? "0" : key;
}

ArrayLayout ArrayLayout::parse(const Json& metadata, int version) {
  ArrayLayout layout;
  layout.shape = lengths_in(metadata.at("shape"), 0);
  for (int axis = 0; axis < layout.shape.size(); ++axis) layout.order.push_back(axis);
  (version == 2 ? parse_version_2 : parse_version_3)(metadata, layout);
  check_chunks(layout);
  const Json fill = metadata.value("fill_value", Json());
  layout.fill = fill_in(fill, layout.type);
  layout.states_fill = !fill.is_null();
  return layout;
}

std::optional<HostArray> number_in(const Json& value) {
  if (value.is_boolean()) return HostArray::scalar(value.get<bool>());
  if (value.is_number_float()) return HostArray::scalar(value.get<double>());
  if (value.is_number() || value.is_string()) return parse_stated_number(text_in(value));
  return std::nullopt;
}

}  // namespace slabflow::zarr
