// What an output holds beside its results: objects copied from other files, and the job's own attributes.
#pragma once

#include "io/hdf5/handle.hpp"
#include "io/hdf5/options.hpp"

namespace slabflow::hdf5 {

/// Throws UserError unless every copy can be made and every attribute has an object.
void check_extras(const OutputSpec& output);

/// The datasets among the copied objects, with the axes that they have in their own files.
struct CopiedArrays {
  std::vector<SavedArray> arrays;
  /// One for each dataset whose coordinates cannot be read. Its axes are blank.
  std::vector<std::string> warnings;
};

/// The caller of these holds the lock.
void copy_objects(const OutputSpec& output, hid_t file);
CopiedArrays copied_arrays(const OutputSpec& output);
void set_attributes(const OutputSpec& output, hid_t file);

}  // namespace slabflow::hdf5
