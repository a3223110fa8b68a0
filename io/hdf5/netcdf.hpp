// Where a netCDF-4 file means something other than its HDF5 datasets say. The caller holds the lock.
#pragma once

#include "io/hdf5/dataset.hpp"
#include "io/read/conventions.hpp"

namespace slabflow::hdf5 {

/// Gives an object's path, which is empty if the object has been deleted.
std::string path_in_its_file(hid_t object);
/// Behind an external link, that is not the file that was opened.
std::string file_that_holds(hid_t object);
/// The first dimension scale of each axis; an invalid handle where there is none.
std::vector<Handle> scales_of(hid_t dataset, const std::string& context);

/// Whether the dataset holds no values, and only stands for a dimension.
bool is_bare_dimension(hid_t dataset);

/// As open_object, but it also finds a variable that is named like a dimension, and so is stored under another path.
/// Refuses a dimension that has no variable.
Handle open_variable(hid_t file, const std::string& name, const std::string& path);
/// The path by which users know a dataset.
std::string variable_path_of(const std::string& stored_path);

/// Gives the shape that netCDF gives the dataset: along an unlimited dimension, it is as long as the longest variable.
/// It also marks elements that were never written as missing. A dataset outside a netCDF file keeps its own shape.
Coords read_as_netcdf(const Dataset& dataset, const Conventions& conventions);

/// What netCDF gives for elements that were never written.
HostArray netcdf_fill(const Dataset& dataset);

}  // namespace slabflow::hdf5
