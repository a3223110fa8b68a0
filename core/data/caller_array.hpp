// Arrays that the ranks of a calling program hold, each a box of its own.
#pragma once

#include <map>
#include "core/data/store.hpp"

namespace slabflow {

struct CallerArray {
  Coords shape;
  std::vector<Box> boxes;  ///< by rank
  View own;
  bool on_device = false;

  /// A store over this rank's box, where the caller has it.
  std::unique_ptr<Store> store(const Device& device) const {
    return std::make_unique<Store>(on_device || !device.is_gpu() ? Place::backend : Place::host, own);
  }
};

/// By the names that they have in the job.
using CallerArrays = std::map<std::string, CallerArray>;

}  // namespace slabflow
