// The library copies only the elements of datasets here. HDF5 1.10 crashes on many attributes of which one holds
// references, as netCDF's do, and writes a damaged group when it follows a short soft link.
#include "io/hdf5/copy.hpp"

#include <map>

#include "io/hdf5/attributes.hpp"
#include "io/hdf5/catalog.hpp"

namespace slabflow::hdf5 {
namespace {

/// netCDF ties variables to their dimensions by these, which mean nothing in another file.
constexpr std::array netcdf_attributes{"_Netcdf4Dimid", "_Netcdf4Coordinates", "CLASS", "NAME"};

class Copier {
 public:
  Copier(hid_t file, const std::string& context) : file_(file), context_(context) {
    check(H5Pset_create_intermediate_group(links_, 1), context_);
    check(H5Pset_copy_object(without_attributes_, H5O_COPY_WITHOUT_ATTR_FLAG), context_);
    // This also lets a group have attributes of over 64 KiB.
    check(H5Pset_attr_creation_order(groups_, H5P_CRT_ORDER_TRACKED), context_);
  }

  void copy(hid_t original, const std::string& path) {
    const auto [first, is_new] = copied_.emplace(identity_of(original), path);
    if (!is_new) {
      check(H5Lcreate_hard(file_, first->second.c_str(), file_, path.c_str(), links_, H5P_DEFAULT), context_);
      return;
    }
    if (H5Iget_type(original) == H5I_GROUP) {
      copy_group(original, path);
    } else {
      check(H5Ocopy(original, ".", file_, path.c_str(), without_attributes_, links_), context_);
    }
    const Handle object(H5Oopen(file_, path.c_str(), H5P_DEFAULT), context_);
    for (const std::string& name : attribute_names(original, context_)) {
      if (std::ranges::count(netcdf_attributes, name) == 0) copy_attribute(original, object, name, context_);
    }
  }

 private:
  /// The number of its file, and its place there.
  using Identity = std::pair<unsigned long, std::string>;

  Identity identity_of(hid_t object) const {
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info{};
    check(H5Oget_info3(object, &info, H5O_INFO_BASIC), context_);
    return {info.fileno, {reinterpret_cast<const char*>(&info.token), sizeof(info.token)}};
#else
    H5O_info_t info{};
    check(H5Oget_info2(object, &info, H5O_INFO_BASIC), context_);
    return {info.fileno, std::to_string(info.addr)};
#endif
  }

  void copy_group(hid_t group, const std::string& path) {
    const Handle made(H5Gcreate2(file_, path.c_str(), links_, groups_, H5P_DEFAULT), context_);
    for (const Link& link : links_below(group)) {
      const std::string name = link.path.substr(1);
      if (name.find('/') != std::string::npos) continue;
      if (link.type != H5L_TYPE_HARD && H5Oexists_by_name(group, name.c_str(), H5P_DEFAULT) <= 0) continue;
      copy(Handle(H5Oopen(group, name.c_str(), H5P_DEFAULT), context_), path + link.path);
    }
  }

  hid_t file_;
  const std::string& context_;
  Handle links_{H5Pcreate(H5P_LINK_CREATE), context_};
  Handle groups_{H5Pcreate(H5P_GROUP_CREATE), context_};
  Handle without_attributes_{H5Pcreate(H5P_OBJECT_COPY), context_};
  std::map<Identity, std::string> copied_;
};

}  // namespace

void copy_object(hid_t original, hid_t file, const std::string& path, const std::string& context) {
  Copier(file, context).copy(original, path);
}

}  // namespace slabflow::hdf5
