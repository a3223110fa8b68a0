// Reads one dataset. Each rank opens the file for itself, with the default driver.
#include <fcntl.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/virtual_sources.hpp"

namespace slabflow::hdf5 {
namespace {

/// The paths of the numeric datasets that the file itself holds.
std::vector<std::string> list_arrays(hid_t file) {
  std::vector<std::string> paths;
  const H5L_iterate_t note = [](hid_t group, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type != H5L_TYPE_HARD) return 0;
    const hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT);
    if (dataset < 0) return 0;
    const hid_t type = H5Dget_type(dataset);
    const bool numeric =
        H5Tget_class(type) == H5T_INTEGER || H5Tget_class(type) == H5T_FLOAT || H5Tget_class(type) == H5T_ENUM;
    if (numeric) static_cast<std::vector<std::string>*>(list)->push_back(std::string("/") + name);
    H5Tclose(type);
    return H5Dclose(dataset);
  };
  H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, note, &paths);
  return paths;
}

std::string only_array(hid_t file, const std::string& name) {
  constexpr size_t most_listed = 20;
  std::vector<std::string> paths = list_arrays(file);
  if (paths.size() == 1) return paths[0];
  if (paths.empty()) refuse({}, "{} holds no numeric array", name);
  const size_t count = paths.size();
  paths.resize(std::min(count, most_listed));
  refuse({}, "{} holds {} arrays; name one, as in {}:{}. They are {}{}", name, count, name, paths[0],
         fmt::join(paths, ", "), count > most_listed ? ", ..." : "");
}

Handle open_dataset(hid_t file, const std::string& name, const std::string& path) {
  if (H5Lexists(file, path.c_str(), H5P_DEFAULT) <= 0)
    refuse({}, "{}: {}", name, unknown_name("dataset", path, list_arrays(file)));
  Handle object(H5Oopen(file, path.c_str(), H5P_DEFAULT), fmt::format("{}:{} is a broken link", name, path));
  if (H5Iget_type(object) != H5I_DATASET) refuse({}, "{}:{} is a group, not a dataset", name, path);
  return object;
}

Packing packing_of(hid_t dataset) {
  Packing packing;
  if (const auto scale = read_numbers(dataset, "scale_factor"); !scale.empty()) packing.scale = scale[0];
  if (const auto offset = read_numbers(dataset, "add_offset"); !offset.empty()) packing.offset = offset[0];
  for (const char* name : {"_FillValue", "missing_value"})
    std::ranges::copy(read_numbers(dataset, name), std::back_inserter(packing.missing));
  if (const auto text = read_text(dataset, "_Unsigned"); text == "true" || text == "false")
    packing.is_unsigned = text == "true";
  return packing;
}

class Dataset : public Source {
 public:
  Dataset(const std::string& name, const std::string& path) {
    const auto held = lock();
    const Handle file(H5Fopen(name.c_str(), H5F_ACC_RDONLY, unlocked_access()),
                      fmt::format("cannot open {} as HDF5", name));
    info_.dataset = path.empty() ? only_array(file, name) : (path.starts_with('/') ? path : "/" + path);
    context_ = fmt::format("cannot read {}:{}", name, info_.dataset);
    dataset_ = open_dataset(file, name, info_.dataset);
    describe_elements();
    info_.packing = packing_of(dataset_);
    // Behind an external link, the data are in another file.
    std::string holder(check(H5Fget_name(dataset_, nullptr, 0), context_), '\0');
    H5Fget_name(dataset_, holder.data(), holder.size() + 1);
    info_.files = {name};
    if (holder != name) info_.files.emplace_back(holder);
    describe_layout(holder);
  }

  const SourceInfo& info() const override { return info_; }

  void read(const Region& region, std::byte* to) const override {
    if (region.count.product() == 0) return;
    if (raw_) return ArrayInFile{&*raw_, offset_, info_.dtype, info_.shape}.read(region, to);
    const auto held = lock();
    const Handle space = space_of(info_.shape);
    if (!info_.shape.empty()) {
      check(H5Sselect_hyperslab(space, H5S_SELECT_SET, sizes_of(region.start).data(), sizes_of(region.step).data(),
                                sizes_of(region.count).data(), nullptr),
            context_);
    }
    check(H5Dread(dataset_, type_of(info_.dtype), space_of(region.count), space, H5P_DEFAULT, to), context_);
    if (info_.dtype != SLABFLOW_BOOL) return;
    for (std::byte& value : std::span(to, region.count.product())) value = std::byte{value != std::byte{0}};
  }

 private:
  void describe_elements() {
    const Handle type(H5Dget_type(dataset_), context_);
    const std::optional<DType> dtype = element_type(type);
    if (!dtype)
      refuse({}, "{}: it holds {}, and slabflow reads only real numbers, integers and bools", context_,
             describe_type(type));
    info_.dtype = *dtype;
    const Handle space(H5Dget_space(dataset_), context_);
    if (H5Sget_simple_extent_type(space) == H5S_NULL) refuse({}, "{}: it has no shape and no value", context_);
    std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space), context_));
    if (sizes.size() > max_axes) refuse({}, "{}: it has {} axes, and the most is {}", context_, sizes.size(), max_axes);
    H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
    for (const hsize_t size : sizes) info_.shape.push_back(convert<Index>(uint64_t{size}));
    info_.chunk = Coords::filled(info_.shape.size(), 1);
  }

  void describe_layout(const std::string& holder) {
    const Handle creation(H5Dget_create_plist(dataset_), context_);
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
      std::vector<hsize_t> sizes(info_.shape.size());
      check(H5Pget_chunk(creation, info_.shape.size(), sizes.data()), context_);
      for (int axis = 0; axis < info_.shape.size(); ++axis) info_.chunk[axis] = static_cast<Index>(sizes[axis]);
      check_filters(creation);
    }
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
      std::ranges::copy(virtual_sources(creation, holder, context_), std::back_inserter(info_.files));
    }
    // Plain contiguous data are read around the library, by all threads at once.
    const bool plain = H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0 &&
                       info_.dtype != SLABFLOW_BOOL && H5Dget_storage_size(dataset_) > 0 &&
                       H5Tequal(Handle(H5Dget_type(dataset_), context_), type_of(info_.dtype)) > 0;
    if (!plain) return;
    offset_ = static_cast<Index>(H5Dget_offset(dataset_));
    raw_.emplace(holder, O_RDONLY);
  }

  void check_filters(hid_t creation) {
    for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
      std::array<char, 64> name{};
      const H5Z_filter_t filter =
          H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
      if (H5Zfilter_avail(filter) <= 0) {
        refuse({}, "{}: it needs the HDF5 filter {} ({}), which is not in HDF5_PLUGIN_PATH", context_, filter,
               name.data());
      }
      info_.buffer_bytes = 3 * info_.chunk.product() * bytes_of(info_.dtype);
    }
  }

  SourceInfo info_;
  std::string context_;
  Handle dataset_;
  std::optional<File> raw_;
  Index offset_ = 0;
};

}  // namespace

std::shared_ptr<Source> open(const std::string& file, const std::string& dataset) {
  try {
    return std::make_shared<Dataset>(file, dataset);
  } catch (const std::runtime_error& error) {
    throw UserError(error.what());
  }
}

}  // namespace slabflow::hdf5
