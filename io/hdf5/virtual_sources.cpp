#include "io/hdf5/virtual_sources.hpp"

#include <map>
#include <set>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace slabflow::hdf5 {
namespace {

namespace fs = std::filesystem;

/// The name of a mapping's file or dataset. Nothing if it is a pattern, which stands for as many as there are.
std::optional<std::string> name_in(hid_t creation, size_t mapping, decltype(&H5Pget_virtual_filename) get,
                                   const std::string& context) {
  std::string written(check(get(creation, mapping, nullptr, 0), context), '\0');
  get(creation, mapping, written.data(), written.size() + 1);
  std::string name;
  for (size_t i = 0; i < written.size(); ++i) {
    if (written[i] == '%' && written[++i] == 'b') return std::nullopt;
    name += written[i];
  }
  return name;
}

/// Looks where the library does, in its order.
std::optional<fs::path> located(const fs::path& name, const fs::path& holder) {
  if (name == ".") return holder;
  const fs::path home = fs::absolute(holder).parent_path();
  const fs::path relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  constexpr std::string_view origin = "${ORIGIN}";
  for (std::string prefix : split(environment("HDF5_VDS_PREFIX").value_or(""), ':')) {
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), home.string());
    if (!prefix.empty()) places.push_back(prefix / relative);
  }
  places.insert(places.end(), {home / relative, relative, fs::weakly_canonical(holder).parent_path() / relative});
  for (const fs::path& place : places) {
    if (std::error_code unreadable; fs::exists(place, unreadable)) return place;
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> virtual_sources(hid_t creation, const fs::path& holder, const std::string& context) {
  size_t mappings = 0;
  check(H5Pget_virtual_count(creation, &mappings), context);
  std::map<std::string, std::set<std::string>> datasets_by_file;
  for (size_t mapping = 0; mapping < mappings; ++mapping) {
    const std::optional<std::string> file = name_in(creation, mapping, H5Pget_virtual_filename, context);
    const std::optional<std::string> dataset = name_in(creation, mapping, H5Pget_virtual_dsetname, context);
    if (file && dataset) datasets_by_file[*file].insert(*dataset);
  }
  std::vector<fs::path> files;
  for (const auto& [name, datasets] : datasets_by_file) {
    const std::optional<fs::path> path = located(name, holder);
    if (!path) refuse({}, "{}: it is virtual, and its source file {} is missing", context, name);
    const Handle file(H5Fopen(path->c_str(), H5F_ACC_RDONLY, unlocked_access()),
                      fmt::format("{}: cannot open its source file {}", context, name));
    for (const std::string& dataset : datasets) {
      const Handle source(H5Dopen2(file, dataset.c_str(), H5P_DEFAULT),
                          fmt::format("{}: it is virtual, and its source {}:{} is missing", context, name, dataset));
    }
    files.push_back(*path);
  }
  return files;
}

}  // namespace slabflow::hdf5
