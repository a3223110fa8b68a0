// The filters of a dataset. The caller holds the lock.
#pragma once

#include "io/codecs/filters.hpp"
#include "io/hdf5/handle.hpp"

namespace slabflow::hdf5 {

/// Lets the library read through slabflow's codecs too, so that it looks for no plugin for those.
void register_codecs(bool unless_present);

struct Pipeline {
  explicit Pipeline(hid_t creation);

  /// A stage's codec is null if only the library can undo it.
  std::vector<Filter> filters;
  /// Such as `shuffle+gzip`.
  std::string names;
  /// Names a filter that the library does not have either, if there is one.
  std::string missing;
};

}  // namespace slabflow::hdf5
