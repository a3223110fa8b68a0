// The CF conventions, which netCDF, HDF5 and Zarr files share.
#pragma once

#include <functional>

#include "io/read/conventions.hpp"

namespace slabflow {

/// The attributes of one array. Each function gives nothing for one that is absent or of the other kind.
struct Attributes {
  std::function<std::vector<HostArray>(const char* name)> numbers;
  std::function<std::vector<std::string>(const char* name)> texts;

  /// Gives an attribute's text, which is empty unless the attribute holds exactly one.
  std::string text(const char* name) const {
    const std::vector<std::string> all = texts(name);
    return all.size() == 1 ? all[0] : "";
  }
};

/// Writers store numbers as text too, and then set several apart by commas or blanks. Nothing if a word is no number.
std::optional<std::vector<HostArray>> numbers_in_text(const Attributes& attributes, const char* name);

/// Reads the units of the values, and unless the job says not to, their packing and their valid range.
void read_cf(const Attributes& attributes, const Conventions& conventions);

/// NC_FILL_BYTE and its kin in netcdf.h.
HostArray netcdf_default_fill(DType dtype);
/// For a netCDF variable with no _FillValue: has what was never written count as missing, where that changes no type.
void assume_netcdf_fill(const Conventions& conventions);

/// An axis whose coordinates are the elements of `source`. It has none unless that is a short list of real numbers.
Axis axis_of(std::string name, const std::shared_ptr<Source>& source, const Attributes& attributes);

}  // namespace slabflow
