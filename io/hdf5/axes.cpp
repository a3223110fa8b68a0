#include "io/hdf5/axes.hpp"

#include "core/base/text.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/netcdf.hpp"

namespace slabflow::hdf5 {
namespace {

Axis axis_at(const std::string& file, const std::filesystem::path& path, hid_t coordinates) {
  if (is_bare_dimension(coordinates) || !element_type(Handle(H5Dget_type(coordinates), "cannot read a type")))
    return {path.filename()};
  const Opening opening{{file, path, Decoding::cf}, std::make_shared<ChunkCache>(), false};
  return axis_of(path.filename(), open(opening), attributes_on(coordinates));
}

/// The axis is kept in `known`, because the library finds the path of a scale by searching the whole file.
Axis axis_of_scale(hid_t scale, KnownAxes* known, const std::string& context) {
  hobj_ref_t address{};
  check(H5Rcreate(&address, scale, ".", H5R_OBJECT, -1), context);
  const std::string file = file_that_holds(scale);
  const std::string key = fmt::format("{} {}", address, file);
  if (known != nullptr && known->contains(key)) return known->at(key);
  const std::string path = path_in_its_file(scale);
  Axis axis = path.empty() ? Axis{} : axis_at(file, path, scale);
  if (known != nullptr) known->emplace(key, axis);
  return axis;
}

/// Gives the names in the dataset's `axes` attribute, or else in its group's if the dataset is a signal of that group.
std::vector<std::string> nexus_axes(hid_t group, const Dataset& dataset, const std::string& name) {
  std::vector<std::string> names = read_texts(dataset.handle, "axes");
  if (names.empty() &&
      (read_text(group, "signal") == name || std::ranges::count(read_texts(group, "auxiliary_signals"), name) > 0))
    names = read_texts(group, "axes");
  if (names.size() != 1) return names;
  std::ranges::replace(names[0], ',', ':');
  return split(names[0], ':');
}

void add_nexus_axes(hid_t file, const Opening& opening, const Dataset& dataset, std::vector<Axis>& axes) {
  const std::filesystem::path path = dataset.info.dataset;
  const std::optional<Handle> group = try_open(file, path.parent_path(), H5I_GROUP);
  const std::vector<std::string> names =
      group ? nexus_axes(*group, dataset, path.filename()) : std::vector<std::string>{};
  for (size_t number = 0; names.size() == axes.size() && number < axes.size(); ++number) {
    const std::string name(trimmed(names[number]));
    if (!axes[number].is_blank() || !is_identifier(name)) continue;
    const std::optional<Handle> field = try_open(*group, name, H5I_DATASET);
    Axis& axis = axes[number] = field ? axis_at(opening.file, path.parent_path() / name, *field) : Axis{name};
    // NeXus may give the edges of bins.
    const Index length = dataset.info.shape[static_cast<int>(number)];
    if (axis.listed && axis.listed->shape()[0] == length + 1) axis = axis.sampled(0.5, 1, length);
  }
}

}  // namespace

std::vector<Axis> axes_of_scales(hid_t dataset, KnownAxes* known, const std::string& context) {
  std::vector<Axis> axes;
  for (const Handle& scale : scales_of(dataset, context))
    axes.push_back(scale >= 0 ? axis_of_scale(scale, known, context) : Axis{});
  return axes;
}

void read_axes(hid_t file, const Opening& opening, Dataset& dataset) {
  Annotation& annotation = dataset.info.annotation;
  std::vector<Axis> axes(dataset.info.shape.size());
  try {
    axes = axes_of_scales(dataset.handle, opening.known_axes.get(), dataset.context);
    annotation.is_coordinate = axes.size() == 1 && read_text(dataset.handle, "CLASS") == "DIMENSION_SCALE";
    add_nexus_axes(file, opening, dataset, axes);
    const std::vector<std::string> labels = read_texts(dataset.handle, "DIMENSION_LABELS");
    for (size_t axis = 0; labels.size() == axes.size() && axis < axes.size(); ++axis) {
      if (is_identifier(labels[axis])) axes[axis].name = labels[axis];
    }
  } catch (const std::runtime_error& error) {
    dataset.info.remark(Remark::Kind::warning, opening.file + ':' + dataset.info.dataset,
                        fmt::format("its coordinates cannot be read, and are left out: {}", error.what()));
  }
  annotation.axes = std::move(axes);
}

}  // namespace slabflow::hdf5
