// What the JSON files of a store say, in one form for both versions.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/base/host_array.hpp"
#include "io/codecs/filters.hpp"
#include "io/read/stored_type.hpp"

namespace slabflow::zarr {

inline constexpr Index most_chunks_in_shard = 1 << 22;

using Json = nlohmann::json;

/// A group or an array.
struct Entry {
  /// Nothing if the folder is neither. Errors name the file.
  static std::optional<Entry> at(const std::filesystem::path& folder);

  std::filesystem::path folder;
  std::filesystem::path file;  ///< that of `metadata`
  int version = 3;
  bool is_array = false;
  Json metadata;
  Json attributes;
};

/// The name of a chunk's file, or of a shard's, from its position in their grid.
struct KeyEncoding {
  bool has_prefix = true;
  char separator = '/';

  std::string key_of(const Coords& position) const;
};

/// A shard's index has an offset and a length for each of its chunks, which are both this for one that is absent.
inline constexpr uint64_t absent_chunk = highest<uint64_t>;

struct Sharding {
  Coords shape;
  bool has_index_at_end = true;
  bool is_index_swapped = false;
  std::vector<Filter> index_codecs{};
};

struct ArrayLayout {
  /// Throws UserError, without a place, or an exception of Json.
  static ArrayLayout parse(const Json& metadata, int version);

  Coords shape;
  Coords chunk;
  StoredType type;
  /// The axes in the order in which a chunk holds them, slowest first.
  Coords order;
  std::vector<Filter> codecs;
  std::optional<Sharding> sharding;
  KeyEncoding keys;
  HostArray fill;
  bool states_fill = false;
};

/// Also for the texts that stand for NaN and the infinities. Nothing if it is no number.
std::optional<HostArray> number_in(const Json& value);

}  // namespace slabflow::zarr
