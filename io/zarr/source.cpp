// Finds the arrays of a store, and what xarray and OME-NGFF say of them.
#include "core/base/text.hpp"
#include "io/read/cf.hpp"
#include "io/zarr/chunks.hpp"
#include "io/zarr/ome.hpp"
#include "io/zarr/zarr.hpp"

namespace slabflow::zarr {
namespace {

namespace fs = std::filesystem;

/// Gives a file's name to what is wrong with its JSON.
template <class Body>
auto in_metadata(const Entry& entry, Body body) {
  try {
    return at_location({entry.file}, body);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    refuse({entry.file}, "it is damaged:{}", cause.substr(cause.find(']') + 1));
  }
}

/// xarray writes a real _FillValue as the base64 of a little-endian float64.
std::optional<HostArray> number_in_base64(const std::string& text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() != 12 || text.find_first_not_of(digits) != 11 || text.back() != '=') return std::nullopt;
  uint64_t bits = 0;
  for (const char digit : text.substr(0, 10)) bits = bits << 6 | digits.find(digit);
  return HostArray::scalar(bits_as<double>(__builtin_bswap64(bits << 4 | digits.find(text[10]) >> 2)));
}

Attributes attributes_of(const Entry& entry) {
  const auto numbers = [&entry](const char* name) {
    std::vector<HostArray> found;
    for (const Json& item : entry.attributes.value(name, Json())) {
      const std::optional<HostArray> number = item.is_string() ? number_in_base64(item) : number_in(item);
      if (number) found.push_back(*number);
    }
    return found;
  };
  const auto texts = [&entry](const char* name) {
    std::vector<std::string> found;
    for (const Json& item : entry.attributes.value(name, Json())) {
      if (item.is_string() && !number_in_base64(item)) found.push_back(item);
    }
    return found;
  };
  return {numbers, texts};
}

std::vector<std::string> dimension_names(const Entry& entry) {
  std::vector<std::string> names;
  for (const Json& name : entry.version == 3 ? entry.metadata.value("dimension_names", Json())
                                             : entry.attributes.value("_ARRAY_DIMENSIONS", Json()))
    names.push_back(name.is_string() ? name : "");
  return names;
}

bool is_coordinate(const Entry& entry) {
  return dimension_names(entry) == std::vector{entry.folder.filename().string()};
}

std::shared_ptr<Source> open_array(const Opening& opening, const Entry& entry);

Axis axis_beside(const Entry& entry, const std::string& name) {
  const bool may_exist = !name.empty() && name[0] != '.' && name.find('/') == std::string::npos;
  const std::optional<Entry> coordinates = may_exist ? Entry::at(entry.folder.parent_path() / name) : std::nullopt;
  if (!coordinates || !coordinates->is_array || !is_coordinate(*coordinates)) return {name};
  try {
    ArrayLayout::parse(coordinates->metadata, coordinates->version);
  } catch (const UserError&) {
    // They are text, or dates of NumPy's own type.
    return {name};
  }
  const Opening opening{{coordinates->folder, "", Decoding::cf}, std::make_shared<ChunkCache>(), false};
  return axis_of(name, open_array(opening, *coordinates), attributes_of(*coordinates));
}

std::vector<Axis> axes_of(const Entry& entry, size_t count) {
  const std::optional<Entry> group = Entry::at(entry.folder.parent_path());
  // A level of an image may lie several groups below the one that describes it.
  for (std::optional<Entry> image = group; image && image->folder.has_relative_path();
       image = Entry::at(image->folder.parent_path())) {
    std::vector<Axis> axes =
        in_metadata(*image, [&] { return axes_of_level(*image, entry.folder.lexically_relative(image->folder)); });
    if (axes.size() == count) return axes;
  }
  std::vector<Axis> axes;
  if (const std::vector<std::string> names = dimension_names(entry); names.size() == count) {
    for (const std::string& name : names) axes.push_back(group ? axis_beside(entry, name) : Axis{name});
  }
  return axes;
}

std::shared_ptr<Source> open_array(const Opening& opening, const Entry& entry) {
  return in_metadata(entry, [&] {
    ArrayLayout layout = ArrayLayout::parse(entry.metadata, entry.version);
    SourceInfo info;
    info.dtype = layout.type.dtype;
    info.stored_as_half = layout.type.half;
    info.shape = layout.shape;
    info.dataset = opening.dataset;
    info.files = {entry.file, entry.folder};
    const Conventions conventions(opening.decoding, entry.folder, info);
    read_cf(attributes_of(entry), conventions);
    // In version 2, xarray keeps a _FillValue as the fill value. Other writers put 0 there, and mean nothing by it.
    if (entry.attributes.contains("_ARRAY_DIMENSIONS") && entry.version == 2 && layout.states_fill &&
        opening.decoding != Decoding::none && !is_complex(info.dtype) && info.dtype != SLABFLOW_BOOL &&
        !is_nan(layout.fill.get<double>()) &&
        (layout.fill.get<double>() != 0 ||
         conventions.asks_for("the fill value 0, which xarray takes for missing data,")))
      info.packing.missing.push_back(layout.fill);
    if (opening.wants_axes) info.annotation.axes = axes_of(entry, info.shape.size());
    info.annotation.is_coordinate = info.annotation.axes.size() == 1 && is_coordinate(entry);
    return open_chunks(opening, std::move(info), entry.folder, std::move(layout));
  });
}

/// Adds all arrays below a group to `arrays`, under their paths from that group.
void add_arrays_below(const Entry& group, const std::string& path, std::map<std::string, Entry>& arrays) {
  for (const fs::directory_entry& child : fs::directory_iterator(group.folder)) {
    const std::string own = path + "/" + child.path().filename().string();
    const std::optional<Entry> entry = Entry::at(child.path());
    if (entry && entry->is_array) arrays.emplace(own, *entry);
    if (entry && !entry->is_array && !child.is_symlink()) add_arrays_below(*entry, own, arrays);
  }
}

fs::path folder_at(const std::string& store, const std::string& path) {
  return (fs::path(store) / fs::path(path).relative_path() / "").lexically_normal().parent_path();
}

/// The path of the array that an input means: the one that it names, an image's finest level, or a group's only field.
std::string choose_array(const std::string& store, const std::string& wanted) {
  const std::string path = (fs::path("/") / wanted / "").lexically_normal().parent_path();
  const std::optional<Entry> named = Entry::at(folder_at(store, path));
  if (named && named->is_array) return wanted.empty() ? "" : path;
  const std::string prefix = named && path != "/" ? path : "";
  if (const std::string level = named ? in_metadata(*named, [&] { return finest_level(*named); }) : ""; !level.empty())
    return prefix + "/" + level;
  std::map<std::string, Entry> arrays;
  add_arrays_below(named ? *named : Entry::at(folder_at(store, "")).value(), prefix, arrays);
  std::vector<std::string> all;
  std::vector<std::string> fields;
  for (const auto& [own, entry] : arrays) {
    all.push_back(own);
    if (!is_coordinate(entry) && !entry.metadata.value("shape", Json()).empty()) fields.push_back(own);
  }
  if (!named) refuse({store}, "{}", unknown_name("array", path, all));
  return only_array(store, fields.empty() ? all : fields);
}

}  // namespace

bool is_store(const fs::path& folder) {
  std::error_code absent;
  return std::ranges::any_of(metadata_names,
                             [&](const std::string& name) { return fs::is_regular_file(folder / name, absent); });
}

std::shared_ptr<Source> open(const Opening& opening) {
  Opening chosen = opening;
  chosen.dataset = choose_array(opening.file, opening.dataset);
  const std::optional<Entry> entry = Entry::at(folder_at(opening.file, chosen.dataset));
  if (!entry || !entry->is_array)
    refuse({opening.file}, "its metadata name the pyramid level {}, which is missing from the store", chosen.dataset);
  return open_array(chosen, *entry);
}

std::vector<Listing> list(const Opening& opening) {
  const Entry root = Entry::at(folder_at(opening.file, "")).value();
  std::map<std::string, Entry> arrays;
  if (root.is_array) arrays.emplace("", root);
  if (!root.is_array) add_arrays_below(root, "", arrays);
  std::vector<Listing> listings;
  for (const auto& [path, entry] : arrays) {
    Opening one = opening;
    one.dataset = path;
    try {
      Listing listing = Listing::of(open_array(one, entry)->info());
      const ArrayLayout layout = ArrayLayout::parse(entry.metadata, entry.version);
      listing.chunks.assign(layout.chunk.begin(), layout.chunk.end());
      for (const Filter& filter : layout.codecs)
        listing.compression += (listing.compression.empty() ? "" : " + ") + std::string(filter.codec->name);
      if (layout.sharding) listing.note = "in shards of " + describe(layout.sharding->shape);
      listings.push_back(std::move(listing));
    } catch (const std::runtime_error& error) {
      listings.push_back({.dataset = path, .shape = {}, .type = "", .problem = error.what()});
    }
  }
  return listings;
}

}  // namespace slabflow::zarr
