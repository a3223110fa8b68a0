#include "io/hdf5/extras.hpp"

#include <set>

#include "core/base/error.hpp"
#include "io/hdf5/attributes.hpp"
#include "io/hdf5/axes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/copy.hpp"
#include "io/hdf5/netcdf.hpp"

namespace slabflow::hdf5 {
namespace {

/// An attribute must fit the 64 KiB of an object's header.
constexpr Index longest_attribute = 8000;

std::string normal(const std::string& path) {
  const std::filesystem::path plain = std::filesystem::path(path).lexically_normal();
  return plain.has_filename() ? plain : plain.parent_path();
}

bool is_within(const std::string& path, const std::string& group) {
  return path == group || group == "/" || path.starts_with(group + "/");
}

/// Calls body(object, path, context) for all that a copy holds. The path is that within the copy.
template <class Body>
void for_each_member(const InputAddress& from, const Body& body) {
  const std::string context = fmt::format("cannot copy {}:{}", from.file, from.dataset);
  const Handle file = open_file(from.file);
  const Handle object = open_variable(file, from.file, from.dataset);
  for (const std::string& member : members_to_copy(object, context))
    body(Handle(H5Oopen(object, ("." + member).c_str(), H5P_DEFAULT), context), member, context);
}

void check_holds_values(hid_t dataset, const std::string& path, const std::string& context) {
  const Handle creation(H5Dget_create_plist(dataset), context);
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) {
    refuse({},
           "{}: {} is a virtual or external dataset, so a copy would not hold its values; read it as an input, and "
           "save that input instead",
           context, path);
  }
}

}  // namespace

void check_extras(const OutputSpec& output) {
  const auto held = lock();
  std::vector<std::string> taken{"/slabflow", "/VTKHDF"};
  std::set<std::string> objects;
  for (const SavedArray& array : output.arrays) {
    taken.push_back(array.stored_path());
    objects.insert(taken.back());
  }
  for (const CopiedObject& copy : copies_of(output)) {
    const std::string to = normal(copy.to);
    for (const std::string& path : taken) {
      if (is_within(to, path) || is_within(path, to))
        refuse({},
               "the copy at {} would collide with {} in this output; give it another path with copy: {{/other/path: "
               "FILE:PATH}}",
               to, path);
    }
    taken.push_back(to);
    try {
      for_each_member(copy.from, [&](hid_t object, const std::string& member, const std::string& context) {
        if (H5Iget_type(object) == H5I_DATASET) check_holds_values(object, copy.from.dataset + member, context);
        objects.insert(to + member);
      });
    } catch (const std::runtime_error& error) {
      throw UserError(error.what());
    }
  }
  for (const SavedAttribute& attribute : attributes_of(output)) {
    const std::string object = normal(attribute.object);
    if (std::ranges::none_of(objects, [&](const std::string& path) { return is_within(path, object); }))
      refuse({}, "'attributes' names {}, but this output holds no array or group of that name", object);
    if (attribute.name.empty() || attribute.name == "checksum" || attribute.name.starts_with("slabflow_"))
      refuse({},
             "an attribute cannot be called '{}': its name must not be empty, and slabflow keeps 'checksum' and "
             "'slabflow_...' for itself",
             attribute.name);
    const auto* numbers = std::get_if<HostArray>(&attribute.value);
    if (numbers != nullptr && numbers->shape().product() > longest_attribute)
      refuse({}, "the attribute '{}' has over {} numbers; save them as an array", attribute.name, longest_attribute);
  }
}

void copy_objects(const OutputSpec& output, hid_t file) {
  for (const CopiedObject& copy : copies_of(output)) {
    const std::string context =
        fmt::format("cannot copy {}:{} to {}", copy.from.file, copy.from.dataset, output.path.string());
    const Handle source = open_file(copy.from.file);
    copy_object(open_variable(source, copy.from.file, copy.from.dataset), file, normal(copy.to), context);
  }
}

CopiedArrays copied_arrays(const OutputSpec& output) {
  CopiedArrays copied;
  KnownAxes known;
  for (const CopiedObject& copy : copies_of(output)) {
    for_each_member(copy.from, [&](hid_t object, const std::string& member, const std::string& context) {
      if (H5Iget_type(object) != H5I_DATASET) return;
      const std::vector<Index> shape = lengths_of(Handle(H5Dget_space(object), context));
      if (shape.size() > max_axes) return;
      std::vector<Axis> axes(shape.size());
      try {
        axes = axes_of_scales(object, &known, context);
      } catch (const std::runtime_error& error) {
        copied.warnings.push_back(fmt::format("the coordinates of {}:{} cannot be read, so its copy has none: {}",
                                              copy.from.file, normal(copy.from.dataset + member), error.what()));
      }
      for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = axes[axis].fitted_to(shape[axis]);
      copied.arrays.push_back(
          {.name = "", .shape = Coords(shape), .annotation = {axes}, .path = normal(copy.to) + member});
    });
  }
  return copied;
}

void set_attributes(const OutputSpec& output, hid_t file) {
  const std::string context = "cannot write " + output.path.string();
  for (const SavedAttribute& attribute : attributes_of(output)) {
    const Handle object(H5Oopen(file, normal(attribute.object).c_str(), H5P_DEFAULT), context);
    if (H5Aexists(object, attribute.name.c_str()) > 0) check(H5Adelete(object, attribute.name.c_str()), context);
    std::visit([&](const auto& value) { write_attribute(object, attribute.name, value); }, attribute.value);
  }
}

}  // namespace slabflow::hdf5
