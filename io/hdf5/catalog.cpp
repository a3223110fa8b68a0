#include "io/hdf5/catalog.hpp"

#include <fmt/format.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/netcdf.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr const char* cannot_list = "cannot list a file";
constexpr int longest_default_chain = 8;

/// An external link may lead to a file that opens only in SWMR mode.
hid_t follow(hid_t parent, const std::string& path) {
  if (const hid_t id = H5Oopen(parent, path.c_str(), H5P_DEFAULT); id >= 0) return id;
  const Handle links(H5Pcreate(H5P_LINK_ACCESS), cannot_list);
  check(H5Pset_elink_acc_flags(links, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ), cannot_list);
  return H5Oopen(parent, path.c_str(), links);
}

std::string joined(const std::string& group, const std::string& name) {
  return name.starts_with('/') ? name : (group == "/" ? group : group + "/") + name;
}

struct Contents {
  std::vector<std::string> arrays;
  std::vector<std::string> scalars;
  /// The datasets that only give other arrays their coordinates.
  std::vector<std::string> scales;
  /// The first dataset that is not numeric.
  std::string other;
};

Contents contents_of(hid_t file) {
  Contents contents;
  std::vector<std::string> complex;
  for (const Link& link : links_below(file)) {
    if (link.type == H5L_TYPE_SOFT) continue;
    const std::optional<Handle> dataset = try_open(file, link.path, H5I_DATASET);
    // The data behind a broken link may well be what the user means.
    if (!dataset && link.type == H5L_TYPE_EXTERNAL && !try_open(file, link.path, H5I_GROUP))
      contents.arrays.push_back(link.path);
    if (!dataset || is_bookkeeping(*dataset, link.path)) continue;
    if (const std::optional<DType> dtype = array_type(Handle(H5Dget_type(*dataset), cannot_list))) {
      const bool has_axes = H5Sget_simple_extent_ndims(Handle(H5Dget_space(*dataset), cannot_list)) > 0;
      const bool is_scale = H5Aexists(*dataset, "REFERENCE_LIST") > 0;
      (is_scale             ? contents.scales
       : is_complex(*dtype) ? complex
                            : (has_axes ? contents.arrays : contents.scalars))
          .push_back(variable_path_of(link.path));
    } else if (contents.other.empty()) {
      contents.other = link.path;
    }
  }
  if (contents.arrays.empty() && complex.empty()) std::swap(contents.arrays, contents.scales);
  // A job may leave out the dataset's name if the file has one real array beside complex ones, so those do not count
  // then.
  if (contents.arrays.size() > 1 || (contents.arrays.empty() && contents.scalars.size() != 1))
    std::ranges::copy(complex, std::back_inserter(contents.arrays));
  if (contents.arrays.size() > 1) {
    std::ranges::copy(std::exchange(contents.scales, {}), std::back_inserter(contents.arrays));
    std::ranges::sort(contents.arrays);
  }
  return contents;
}

/// The dataset that a group names as its signal, or in older files the one that says so itself.
std::optional<std::string> signal_of(hid_t group, const std::string& path) {
  if (const std::optional<std::string> signal = read_text(group, "signal")) return joined(path, *signal);
  if (read_text(group, "NX_class") != "NXdata") return std::nullopt;
  for (const Link& link : links_below(group)) {
    const std::optional<Handle> dataset = try_open(group, "." + link.path, H5I_DATASET);
    if (!dataset) continue;
    const std::vector<HostArray> number = read_numbers(*dataset, "signal");
    if (read_text(*dataset, "signal") == "1" || (number.size() == 1 && number[0].get<int>() == 1))
      return joined(path, link.path.substr(1));
  }
  return std::nullopt;
}

/// Follows the `default` attributes. Where they end early, the one NXdata group below will do.
std::optional<std::string> default_signal(hid_t file, std::string path) {
  std::optional<Handle> group = try_open(file, path, H5I_GROUP);
  for (int step = 0; group && step < longest_default_chain; ++step) {
    if (std::optional<std::string> signal = signal_of(*group, path)) return signal;
    const std::optional<std::string> next = read_text(*group, "default");
    if (!next) break;
    path = joined(path, *next);
    group = try_open(file, path, H5I_GROUP);
  }
  std::vector<std::string> signals;
  for (const Link& link : group ? links_below(*group) : std::vector<Link>{}) {
    const std::string below = joined(path, link.path.substr(1));
    const std::optional<Handle> data = link.type == H5L_TYPE_SOFT ? std::nullopt : try_open(file, below, H5I_GROUP);
    if (!data || read_text(*data, "NX_class") != "NXdata") continue;
    if (const std::optional<std::string> signal = signal_of(*data, below)) signals.push_back(*signal);
  }
  return signals.size() == 1 ? std::optional(signals[0]) : std::nullopt;
}

}  // namespace

Handle open_file(const std::string& name) {
  const std::string context = fmt::format("cannot open {} as HDF5", name);
  try {
    return {H5Fopen(name.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), context};
  } catch (const std::runtime_error& error) {
    // SWMR mode does not compare a file's length with its structure, so it must not get files that are cut short.
    const std::string_view cause = std::string_view(error.what()).substr(context.size());
    if (cause.find("SWMR") == std::string_view::npos && cause.find("open for write") == std::string_view::npos) throw;
    const hid_t id = H5Fopen(name.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, H5P_DEFAULT);
    if (id < 0) throw;
    return {id, context};
  }
}

std::optional<Handle> try_open(hid_t parent, const std::string& path, H5I_type_t kind) {
  const hid_t id = follow(parent, path);
  if (id < 0) return std::nullopt;
  Handle object(id, cannot_list);
  return H5Iget_type(object) == kind ? std::optional(std::move(object)) : std::nullopt;
}

std::optional<std::filesystem::path> locate_part(const std::filesystem::path& name, const std::filesystem::path& holder,
                                                 const char* prefix_variable) {
  namespace fs = std::filesystem;
  const fs::path home = fs::absolute(holder).parent_path();
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  constexpr std::string_view origin = "${ORIGIN}";
  for (std::string prefix : split(environment(prefix_variable).value_or(""), ':')) {
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), home.string());
    if (!prefix.empty()) places.push_back(prefix / relative);
  }
  places.insert(places.end(), {home / relative, relative, fs::weakly_canonical(holder).parent_path() / relative});
  for (const fs::path& place : places) {
    if (std::error_code unreadable; fs::exists(place, unreadable)) return place;
  }
  return std::nullopt;
}

Handle open_object(hid_t file, const std::string& name, const std::string& path) {
  if (const hid_t id = follow(file, path); id >= 0) return {id, cannot_list};
  std::string reached;
  for (const std::string& part : split(path, '/')) {
    if (part.empty()) continue;
    reached += "/" + part;
    if (H5Lexists(file, reached.c_str(), H5P_DEFAULT) <= 0) break;
    if (H5Oexists_by_name(file, reached.c_str(), H5P_DEFAULT) > 0) continue;
    const std::string target = target_of(file, reached);
    if (target.empty())
      return {H5Oopen(file, path.c_str(), H5P_DEFAULT), fmt::format("{}:{} is damaged", name, reached)};
    refuse({}, "{}:{} is a broken link: it leads to {}, which is missing", name, reached, target);
  }
  Contents contents = contents_of(file);
  std::ranges::copy(contents.scales, std::back_inserter(contents.arrays));
  std::ranges::copy(contents.scalars, std::back_inserter(contents.arrays));
  refuse({}, "{}: {}", name, unknown_name("dataset", path, contents.arrays));
}

std::vector<Link> links_below(hid_t group) {
  std::vector<Link> links;
  const H5L_iterate_t note = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    static_cast<std::vector<Link>*>(list)->push_back({std::string("/") + name, link->type});
    return 0;
  };
  check(H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, note, &links), cannot_list);
  return links;
}

std::string target_of(hid_t file, const std::string& path) {
  H5L_info_t link{};
  if (H5Lget_info(file, path.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) return {};
  std::vector<char> value(link.u.val_size + 1);
  check(H5Lget_val(file, path.c_str(), value.data(), link.u.val_size, H5P_DEFAULT), cannot_list);
  if (link.type != H5L_TYPE_EXTERNAL) return value.data();
  const char* other = nullptr;
  const char* object = nullptr;
  check(H5Lunpack_elink_val(value.data(), link.u.val_size, nullptr, &other, &object), cannot_list);
  return fmt::format("{}:{}", other, object);
}

bool is_bookkeeping(hid_t dataset, const std::string& path) {
  return path.starts_with("/#") || is_bare_dimension(dataset);
}

std::string choose_dataset(hid_t file, const std::string& name, const std::string& wanted) {
  std::string path = joined("/", wanted);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (H5Iget_type(open_object(file, name, path)) == H5I_DATASET) return path;
  if (const std::optional<std::string> signal = default_signal(file, path)) return *signal;

  Contents contents = contents_of(file);
  if (path != "/") {
    std::erase_if(contents.arrays, [&](const std::string& array) { return !array.starts_with(path + "/"); });
    return only_array(name, contents.arrays, fmt::format("{}:{} is a group, not a dataset. It", name, path));
  }
  const std::vector<std::string>& candidates = contents.arrays.empty() ? contents.scalars : contents.arrays;
  // Opening that one will say what is wrong with it.
  if (candidates.empty() && !contents.other.empty()) return contents.other;
  return only_array(name, candidates);
}

}  // namespace slabflow::hdf5
