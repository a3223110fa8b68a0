// HDF5 as a source and a sink. Only this folder calls the library.
#pragma once

#include "core/comm/sink.hpp"
#include "io/hdf5/options.hpp"
#include "io/read/reader.hpp"

namespace slabflow::hdf5 {

/// Sets the library up, and silences its printing of errors until the result is dropped. With `as_guest`, the calling
/// program's file locking, clean-up at exit and filters are left as they are.
std::shared_ptr<void> start(bool as_guest);

std::shared_ptr<Source> open(const Opening& opening);
std::vector<Listing> list(const Opening& opening);

void lay_out(OutputSpec& output);
void lay_out_for_netcdf(OutputSpec& output);
/// Creates a plain HDF5, NeXus or netCDF-4 file, as the output's extension says.
std::unique_ptr<Sink> create(const OutputSpec& output, const SinkContext& context);

/// A VTKHDF file is an HDF5 file with one more group, which tells VTK about its arrays or its tree.
FormatSchema vtk_options();
void lay_out_for_vtk(OutputSpec& output);
std::unique_ptr<Sink> create_for_vtk(const OutputSpec& output, const SinkContext& context);

std::string version();

}  // namespace slabflow::hdf5
