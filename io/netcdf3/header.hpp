// The header of a classic netCDF file: CDF-1, CDF-2 or CDF-5. libnetcdf would bring a second HDF5 into the process, and
// PnetCDF needs MPI, which a check does not start.
#pragma once

#include <map>

#include "core/base/file.hpp"
#include "core/base/host_array.hpp"

namespace slabflow::netcdf3 {

struct Attribute {
  std::vector<HostArray> numbers;
  std::vector<std::string> texts;
};

struct Variable {
  std::string name;
  std::vector<std::string> dimensions;
  std::vector<Index> shape;
  std::optional<DType> dtype;  ///< nothing for text
  std::map<std::string, Attribute> attributes;
  Index offset = 0;
  bool has_records = false;  ///< along its first axis, which alternate with those of the other such variables
};

struct Header {
  std::vector<Variable> variables;
  Index record_bytes = 0;
};

/// Throws UserError, without a place.
Header parse_header(const File& file);

}  // namespace slabflow::netcdf3
