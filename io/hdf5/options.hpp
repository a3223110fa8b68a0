// What a job can ask of an HDF5 output. The readers throw UserError.
#pragma once

#include "core/base/output.hpp"
#include "io/storage_options.hpp"

namespace slabflow::hdf5 {

/// A dataset or a group that an output takes over from another file.
struct CopiedObject {
  InputAddress from;
  std::string to;
};

struct SavedAttribute {
  std::string object;  ///< its path in the file
  std::string name;
  std::variant<std::string, HostArray> value;
};

/// `compression`, `level`, `chunks` and `write`, which VTKHDF files take too.
FormatSchema storage_options();
FormatSchema output_options();

std::vector<CopiedObject> copies_of(const OutputSpec& output);
std::vector<SavedAttribute> attributes_of(const OutputSpec& output);

}  // namespace slabflow::hdf5
