// Finds the objects of a file. The caller holds the lock.
#pragma once

#include <filesystem>
#include <optional>

#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// Opens a file for reading, with the default driver. A file whose writer is in SWMR mode, or was when it died, opens
/// in that mode.
Handle open_file(const std::string& name);
/// Opens the object at `path`, following links. Refuses a path that leads nowhere, and says where it stops. Messages
/// call the file `name`.
Handle open_object(hid_t file, const std::string& name, const std::string& path);

/// Nothing if the path leads to no object of this kind.
std::optional<Handle> try_open(hid_t parent, const std::string& path, H5I_type_t kind);

/// Finds a file that the file `holder` names: under the prefixes in the environment variable, beside the holder, or in
/// the working directory. That is the order in which the library seeks the sources of a virtual dataset.
std::optional<std::filesystem::path> locate_part(const std::filesystem::path& name, const std::filesystem::path& holder,
                                                 const char* prefix_variable);

struct Link {
  std::string path;
  H5L_type_t type = H5L_TYPE_HARD;
};

/// Every link below a group, each group's only once. Paths begin with a slash.
std::vector<Link> links_below(hid_t group);
/// Where a soft or external link leads, as `/path` or `file:/path`. Empty for any other.
std::string target_of(hid_t file, const std::string& path);
/// Whether a dataset only stands for a netCDF dimension, or holds a MATLAB file's inner workings.
bool is_bookkeeping(hid_t dataset, const std::string& path);

/// The path of the dataset that an input means: the one it names, the NeXus signal of the group or file that it names,
/// or the file's only numeric array.
std::string choose_dataset(hid_t file, const std::string& name, const std::string& wanted);

}  // namespace slabflow::hdf5
