// The library copies only the elements of datasets here, and not those of texts. HDF5 1.10 crashes on many attributes
// of which one holds references, as netCDF's do. It writes a damaged group when it follows a short soft link, and a
// damaged dataset if that has a text as its fill value, as netCDF's strings do.
#include "io/hdf5/copy.hpp"

#include <map>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"
#include "io/hdf5/netcdf.hpp"

namespace slabflow::hdf5 {
namespace {

/// netCDF ties variables to their dimensions by attributes that mean nothing in another file.
bool ties_dimensions(hid_t object, const std::string& attribute) {
  if (attribute == "CLASS" || attribute == "NAME") return read_text(object, "CLASS") == "DIMENSION_SCALE";
  return attribute == "_Netcdf4Dimid" || attribute == "_Netcdf4Coordinates";
}

/// The number of its file, and its place there.
using Identity = std::pair<unsigned long, std::string>;

Identity identity_of(hid_t object, const std::string& context) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t info{};
  check(H5Oget_info3(object, &info, H5O_INFO_BASIC), context);
  return {info.fileno, {reinterpret_cast<const char*>(&info.token), sizeof(info.token)}};
#else
  H5O_info_t info{};
  check(H5Oget_info2(object, &info, H5O_INFO_BASIC), context);
  return {info.fileno, std::to_string(info.addr)};
#endif
}

/// The paths, such as /name, of the links in a group that lead somewhere. A netCDF dimension without a variable holds
/// nothing, and is left out.
std::vector<std::string> children_of(hid_t group, const std::string& context) {
  std::vector<std::string> paths;
  for (const Link& link : links_below(group)) {
    if (link.path.rfind('/') != 0) continue;
    const std::string name = link.path.substr(1);
    if (link.type != H5L_TYPE_HARD && H5Oexists_by_name(group, name.c_str(), H5P_DEFAULT) <= 0) continue;
    if (!is_bare_dimension(Handle(H5Oopen(group, name.c_str(), H5P_DEFAULT), context))) paths.push_back(link.path);
  }
  return paths;
}

void add_members(hid_t object, const std::string& path, const std::string& context, std::map<Identity, Handle>& groups,
                 std::vector<std::string>& paths) {
  paths.push_back(path);
  if (H5Iget_type(object) != H5I_GROUP) return;
  // A group stays open, since a file gets another number each time that it is opened.
  if (!groups.try_emplace(identity_of(object, context), H5Oopen(object, ".", H5P_DEFAULT), context).second) return;
  for (const std::string& child : children_of(object, context))
    add_members(Handle(H5Oopen(object, ("." + child).c_str(), H5P_DEFAULT), context), path + child, context, groups,
                paths);
}

/// Takes all elements through memory. `read` and `write` get its address, and give the library's status.
template <class Read, class Write>
void pass_elements(hid_t type, hid_t space, const std::string& context, const Read& read, const Write& write) {
  std::vector<std::byte> bytes(check(H5Sget_simple_extent_npoints(space), context) * H5Tget_size(type));
  if (bytes.empty()) return;
  check(read(bytes.data()), context);
  const herr_t status = write(bytes.data());
#if H5_VERSION_GE(1, 12, 0)
  H5Treclaim(type, space, H5P_DEFAULT, bytes.data());
#else
  H5Dvlen_reclaim(type, space, H5P_DEFAULT, bytes.data());
#endif
  check(status, context);
}

/// Does nothing for an attribute that holds references, which would lead nowhere in another file.
void copy_attribute(hid_t from, hid_t to, const std::string& name, const std::string& context) {
  const Handle original(H5Aopen(from, name.c_str(), H5P_DEFAULT), context);
  // A copy of a type belongs to no file.
  const Handle type(H5Tcopy(Handle(H5Aget_type(original), context)), context);
  if (H5Tdetect_class(type, H5T_REFERENCE) > 0) return;
  const Handle space(H5Aget_space(original), context);
  const Handle creation(H5Aget_create_plist(original), context);
  const Handle copy(H5Acreate2(to, name.c_str(), type, space, creation, H5P_DEFAULT), context);
  pass_elements(
      type, space, context, [&](void* bytes) { return H5Aread(original, type, bytes); },
      [&](const void* bytes) { return H5Awrite(copy, type, bytes); });
}

class Copier {
 public:
  Copier(hid_t file, const std::string& context) : file_(file), context_(context) {
    check(H5Pset_create_intermediate_group(links_, 1), context_);
    check(H5Pset_copy_object(without_attributes_, H5O_COPY_WITHOUT_ATTR_FLAG), context_);
    // This also lets a group have attributes of over 64 KiB.
    check(H5Pset_attr_creation_order(groups_, H5P_CRT_ORDER_TRACKED), context_);
  }

  void copy(hid_t original, const std::string& path) {
    const auto [first, is_new] = copied_.emplace(identity_of(original, context_), path);
    if (!is_new) {
      check(H5Lcreate_hard(file_, first->second.c_str(), file_, path.c_str(), links_, H5P_DEFAULT), context_);
      return;
    }
    if (H5Iget_type(original) == H5I_GROUP) {
      copy_group(original, path);
    } else if (H5Iget_type(original) == H5I_DATASET &&
               H5Tis_variable_str(Handle(H5Dget_type(original), context_)) > 0) {
      copy_texts(original, path);
    } else {
      check(H5Ocopy(original, ".", file_, path.c_str(), without_attributes_, links_), context_);
    }
    const Handle object(H5Oopen(file_, path.c_str(), H5P_DEFAULT), context_);
    for (const std::string& name : attribute_names(original, context_)) {
      if (!ties_dimensions(original, name)) copy_attribute(original, object, name, context_);
    }
  }

 private:
  void copy_group(hid_t group, const std::string& path) {
    const Handle made(H5Gcreate2(file_, path.c_str(), links_, groups_, H5P_DEFAULT), context_);
    for (const std::string& child : children_of(group, context_))
      copy(Handle(H5Oopen(group, ("." + child).c_str(), H5P_DEFAULT), context_), path + child);
  }

  void copy_texts(hid_t original, const std::string& path) {
    const Handle type(H5Tcopy(Handle(H5Dget_type(original), context_)), context_);
    const Handle space(H5Dget_space(original), context_);
    const Handle creation(H5Dget_create_plist(original), context_);
    const Handle made(H5Dcreate2(file_, path.c_str(), type, space, links_, creation, H5P_DEFAULT), context_);
    pass_elements(
        type, space, context_,
        [&](void* bytes) { return H5Dread(original, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes); },
        [&](const void* bytes) { return H5Dwrite(made, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes); });
  }

  hid_t file_;
  const std::string& context_;
  Handle links_{H5Pcreate(H5P_LINK_CREATE), context_};
  Handle groups_{H5Pcreate(H5P_GROUP_CREATE), context_};
  Handle without_attributes_{H5Pcreate(H5P_OBJECT_COPY), context_};
  std::map<Identity, std::string> copied_;
};

}  // namespace

std::vector<std::string> members_to_copy(hid_t original, const std::string& context) {
  std::map<Identity, Handle> groups;
  std::vector<std::string> paths;
  add_members(original, "", context, groups, paths);
  return paths;
}

void copy_object(hid_t original, hid_t file, const std::string& path, const std::string& context) {
  Copier(file, context).copy(original, path);
}

}  // namespace slabflow::hdf5
