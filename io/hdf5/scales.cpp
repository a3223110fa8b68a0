#include "io/hdf5/scales.hpp"

#include <hdf5_hl.h>

#include "io/dimensions.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/extras.hpp"

namespace slabflow::hdf5 {
namespace {

class Describer {
 public:
  Describer(const OutputSpec& output, Flavour flavour, hid_t file)
      : output_(output),
        flavour_(flavour),
        file_(file),
        context_("cannot write " + output.path.string()),
        dimensions_(output.arrays, [this](const Dimension& dimension) { return look_at(dimension); }) {}

  void run() {
    std::vector<SavedArray> arrays = output_.arrays;
    // netCDF would give a copy without dimensions any that has the right length, with its coordinates.
    if (flavour_ == Flavour::netcdf) std::ranges::move(copied_arrays(output_).arrays, std::back_inserter(arrays));
    std::vector<std::vector<size_t>> axes;
    for (const SavedArray& array : arrays) {
      const bool has_scales =
          flavour_ == Flavour::netcdf || !std::ranges::all_of(array.annotation.axes, &Axis::is_blank);
      axes.push_back(has_scales ? dimensions_.add(array) : std::vector<size_t>{});
    }
    if (flavour_ == Flavour::nexus) add_nexus_data(axes);
    std::vector<Handle> scales;
    for (const Dimension& dimension : dimensions_.all()) scales.push_back(make_scale(dimension));
    for (size_t entry = 0; entry < axes.size(); ++entry) {
      const SavedArray& array = arrays[entry];
      const Handle dataset = opened(array.stored_path());
      set_absent(dataset, attributes_for(array.annotation));
      if (flavour_ == Flavour::netcdf && entry < output_.arrays.size() && array.dtype == SLABFLOW_BOOL)
        set_absent(dataset, {{"dtype", "bool"}});
      for (unsigned axis = 0; axis < axes[entry].size() && H5DSis_scale(dataset) <= 0; ++axis)
        check(H5DSattach_scale(dataset, scales[axes[entry][axis]], axis), context_);
    }
  }

 private:
  Handle opened(const std::string& path) const { return {H5Oopen(file_, path.c_str(), H5P_DEFAULT), context_}; }
  bool exists(const std::string& path) const { return H5Lexists(file_, path.c_str(), H5P_DEFAULT) > 0; }

  void set_absent(hid_t object, const std::map<std::string, std::string>& attributes) const {
    for (const auto& [name, text] : attributes) {
      if (H5Aexists(object, name.c_str()) > 0) continue;
      flavour_ == Flavour::netcdf ? write_characters(object, name, text) : write_attribute(object, name, text);
    }
  }

  /// What has been copied from another file serves as the scale if it holds the coordinates.
  Dimensions::Place look_at(const Dimension& dimension) const {
    using enum Dimensions::Place;
    if (!exists(dimension.name)) return flavour_ == Flavour::nexus && dimension.name == "entry" ? taken : free;
    const std::optional<Handle> copy = try_open(file_, dimension.name, H5I_DATASET);
    const std::optional<DType> dtype = copy ? element_type(Handle(H5Dget_type(*copy), context_)) : std::nullopt;
    if (!copy || !dtype || dimension.length > most_coordinates ||
        lengths_of(Handle(H5Dget_space(*copy), context_)) != std::vector{dimension.length})
      return taken;
    if (!dimension.axis.has_coordinates()) return holds_coordinates;
    const auto values =
        std::make_shared<HostArray>(is_real(*dtype) ? SLABFLOW_FLOAT64 : *dtype, Coords{dimension.length});
    check(H5Dread(*copy, type_of(values->dtype()), H5S_ALL, H5S_ALL, H5P_DEFAULT, values->data()), context_);
    return dimension.axis.has_coordinates_of({.unit = dimension.axis.unit, .listed = values}) ? holds_coordinates
                                                                                              : taken;
  }

  Handle make_scale(const Dimension& dimension) const {
    const HostArray values =
        dimension.needs_coordinates() ? dimension.axis.coordinates(dimension.length) : HostArray(SLABFLOW_FLOAT32, {0});
    Handle scale = dimension.has_array
                       ? opened(dimension.name)
                       : Handle(H5Dcreate2(file_, dimension.name.c_str(), type_of(values.dtype()),
                                           space_of({dimension.length}), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                                context_);
    if (values.shape()[0] > 0)
      check(H5Dwrite(scale, type_of(values.dtype()), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), context_);
    const bool is_bare = !dimension.has_array && !dimension.needs_coordinates();
    const std::string name =
        is_bare ? fmt::format("This is a netCDF dimension but not a netCDF variable.{:10}", dimension.length)
                : dimension.name;
    check(H5DSset_scale(scale, name.c_str()), context_);
    if (!is_bare) set_absent(scale, dimension.attributes());
    return scale;
  }

  bool has_nexus_data() const {
    return std::ranges::any_of(links_below(file_), [&](const Link& link) {
      const std::optional<Handle> group = try_open(file_, link.path, H5I_GROUP);
      return group && read_text(*group, "NX_class") == "NXdata";
    });
  }

  Handle group_at(const std::string& path) const {
    return exists(path) ? opened(path)
                        : Handle(H5Gcreate2(file_, path.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), context_);
  }

  /// The signal is the first of the arrays with the most axes. A file that has an NXdata group already gets no second
  /// one.
  void add_nexus_data(const std::vector<std::vector<size_t>>& axes) const {
    const auto signal =
        std::ranges::max_element(output_.arrays, {}, [](const SavedArray& array) { return array.shape.size(); });
    if (signal->shape.empty() || has_nexus_data() || try_open(file_, "/entry", H5I_DATASET)) return;
    const Handle entry = group_at("/entry");
    const std::filesystem::path path = signal->stored_path();
    std::string name = path.parent_path().parent_path() == "/entry" ? path.parent_path().filename() : "data";
    while (path.parent_path() != "/entry/" + name && exists("/entry/" + name)) name += "_";
    const Handle data = group_at("/entry/" + name);
    const auto link = [&](const std::string& target) {
      std::string field = std::filesystem::path(target).filename();
      if (target == fmt::format("/entry/{}/{}", name, field)) return field;
      while (H5Lexists(data, field.c_str(), H5P_DEFAULT) > 0) field += "_";
      check(H5Lcreate_soft(target.c_str(), data, field.c_str(), H5P_DEFAULT, H5P_DEFAULT), context_);
      return field;
    };
    set_absent(file_, {{"default", "entry"}});
    set_absent(entry, {{"NX_class", "NXentry"}, {"default", name}});
    set_absent(data, {{"NX_class", "NXdata"}, {"signal", link(path)}});
    std::vector<std::string> fields(signal->shape.size(), ".");
    const std::vector<size_t>& own = axes[signal - output_.arrays.begin()];
    for (size_t axis = 0; axis < own.size(); ++axis) {
      const Dimension& dimension = dimensions_.all()[own[axis]];
      if (!dimension.has_array && !dimension.needs_coordinates()) continue;
      fields[axis] = link("/" + dimension.name);
      write_attribute(data, fields[axis] + "_indices", HostArray::scalar(static_cast<int32_t>(axis)));
    }
    write_texts(data, "axes", fields);
  }

  const OutputSpec& output_;
  Flavour flavour_;
  hid_t file_;
  std::string context_;
  Dimensions dimensions_;
};

}  // namespace

void describe_arrays(const OutputSpec& output, Flavour flavour, hid_t file) { Describer(output, flavour, file).run(); }

}  // namespace slabflow::hdf5
