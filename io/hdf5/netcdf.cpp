#include "io/hdf5/netcdf.hpp"

#include "core/base/error.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/read/cf.hpp"

namespace slabflow::hdf5 {
namespace {

constexpr std::string_view stored_prefix = "_nc4_non_coord_";

/// Invalid where the reference leads nowhere, as after a dataset was copied from another file.
Handle referred_to(hid_t from, const void* reference) {
  const hid_t object = H5Rdereference2(from, H5P_DEFAULT, H5R_OBJECT, reference);
  return object < 0 ? Handle() : Handle(object, "");
}

/// The greatest length of a dimension scale and of the axes that it is attached to.
Index dimension_length(const Dataset& dataset, hid_t scale) {
  struct Use {
    hobj_ref_t dataset;
    int axis;
  };
  const std::string& context = dataset.context;
  const auto length_of = [&](hid_t object, size_t axis) {
    const std::vector<Index> lengths = lengths_of(Handle(H5Dget_space(object), context));
    return axis < lengths.size() ? lengths[axis] : 0;
  };
  Index longest = length_of(scale, 0);
  if (H5Aexists(scale, "REFERENCE_LIST") <= 0) return longest;
  const Handle attribute(H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT), context);
  const Handle type(H5Tcreate(H5T_COMPOUND, sizeof(Use)), context);
  check(H5Tinsert(type, "dataset", offsetof(Use, dataset), H5T_STD_REF_OBJ), context);
  check(H5Tinsert(type, "dimension", offsetof(Use, axis), H5T_NATIVE_INT), context);
  std::vector<Use> uses(check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), context)), context));
  if (!uses.empty()) check(H5Aread(attribute, type, uses.data()), context);
  // A scale goes on listing datasets that have been deleted, and others may have taken their places.
  const auto is_attached = [&](hid_t user, size_t axis) {
    const std::vector<Handle> scales = scales_of(user, context);
    hobj_ref_t listed{};
    hobj_ref_t own{};
    return scales.at(axis) >= 0 && H5Rcreate(&listed, scales[axis], ".", H5R_OBJECT, -1) >= 0 &&
           H5Rcreate(&own, scale, ".", H5R_OBJECT, -1) >= 0 && listed == own && !path_in_its_file(user).empty();
  };
  for (const Use& use : uses) {
    const Handle user = referred_to(scale, &use.dataset);
    if (H5Iget_type(user) == H5I_DATASET && length_of(user, use.axis) > longest && is_attached(user, use.axis))
      longest = length_of(user, use.axis);
  }
  return longest;
}

bool is_in_netcdf_file(const Dataset& dataset) {
  const auto is_netcdf_dimension = [](const Handle& scale) {
    return scale >= 0 && (H5Aexists(scale, "_Netcdf4Dimid") > 0 || is_bare_dimension(scale));
  };
  return H5Aexists_by_name(dataset.handle, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
         std::ranges::any_of(scales_of(dataset.handle, dataset.context), is_netcdf_dimension);
}

}  // namespace

std::string file_that_holds(hid_t object) {
  std::string name(check(H5Fget_name(object, nullptr, 0), "cannot find the file of an object"), '\0');
  H5Fget_name(object, name.data(), name.size() + 1);
  return name;
}

std::string path_in_its_file(hid_t object) {
  std::string path(std::max<ssize_t>(H5Iget_name(object, nullptr, 0), 0), '\0');
  H5Iget_name(object, path.data(), path.size() + 1);
  return path;
}

std::vector<Handle> scales_of(hid_t dataset, const std::string& context) {
  std::vector<Handle> scales(lengths_of(Handle(H5Dget_space(dataset), context)).size());
  if (!scales.empty() && read_text(dataset, "CLASS") == "DIMENSION_SCALE")
    scales[0] = Handle(H5Oopen(dataset, ".", H5P_DEFAULT), context);
  if (H5Aexists(dataset, "DIMENSION_LIST") <= 0) return scales;
  const Handle attribute(H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT), context);
  const Handle type(H5Tvlen_create(H5T_STD_REF_OBJ), context);
  std::vector<hvl_t> lists(scales.size());
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), context)) != std::ssize(lists) ||
      H5Aread(attribute, type, lists.data()) < 0)
    return scales;
  for (size_t axis = 0; axis < scales.size(); ++axis) {
    const std::unique_ptr<void, decltype(&H5free_memory)> list(lists[axis].p, &H5free_memory);
    Handle scale = lists[axis].len == 0 ? Handle() : referred_to(dataset, list.get());
    if (H5Iget_type(scale) == H5I_DATASET) scales[axis] = std::move(scale);
  }
  return scales;
}

bool is_bare_dimension(hid_t dataset) {
  return read_text(dataset, "NAME").value_or("").starts_with("This is a netCDF dimension but not");
}

Handle open_variable(hid_t file, const std::string& name, const std::string& path) {
  Handle object = open_object(file, name, path);
  if (!is_bare_dimension(object)) return object;
  std::string own_path = path_in_its_file(object);
  std::optional<Handle> stored = try_open(object, own_path.insert(own_path.rfind('/') + 1, stored_prefix), H5I_DATASET);
  if (!stored) refuse({}, "{}:{} is a netCDF dimension with no variable, so it has no values", name, path);
  return std::move(*stored);
}

std::string variable_path_of(const std::string& stored_path) {
  const size_t name = stored_path.rfind('/') + 1;
  const bool has_prefix = std::string_view(stored_path).substr(name).starts_with(stored_prefix);
  return std::string(stored_path).erase(name, has_prefix ? stored_prefix.size() : 0);
}

HostArray netcdf_fill(const Dataset& dataset) {
  const std::vector<HostArray> own = read_numbers(dataset.handle, "_FillValue");
  return own.empty() ? netcdf_default_fill(dataset.info.dtype) : own[0].converted(dataset.info.dtype);
}

Coords read_as_netcdf(const Dataset& dataset, const Conventions& conventions) {
  Coords shape = dataset.info.shape;
  const DType dtype = dataset.info.dtype;
  if (dtype == SLABFLOW_BOOL || is_complex(dtype) || !is_in_netcdf_file(dataset)) return shape;
  std::array<hsize_t, max_axes> limits{};
  H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset.handle), dataset.context), nullptr, limits.data());
  const std::vector<Handle> scales = scales_of(dataset.handle, dataset.context);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (limits.at(axis) == H5S_UNLIMITED && scales[axis] >= 0)
      shape[axis] = std::max(shape[axis], dimension_length(dataset, scales[axis]));
  }
  const bool is_short = shape != dataset.info.shape;
  conventions.info().differs_from_0_1_0 = conventions.info().differs_from_0_1_0 || is_short;
  if (conventions.decoding() == Decoding::none || H5Aexists(dataset.handle, "_FillValue") > 0) return shape;

  assume_netcdf_fill(conventions);
  Packing& packing = conventions.packing();
  if (is_short && !packing.default_fill) packing.missing.push_back(netcdf_default_fill(dtype));
  return shape;
}

}  // namespace slabflow::hdf5
