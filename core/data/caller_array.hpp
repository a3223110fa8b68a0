// Arrays that a calling program holds, or is given.
#pragma once

#include <map>

#include "core/base/annotation.hpp"
#include "core/data/store.hpp"

namespace slabflow {

struct CallerArray {
  Coords shape;
  std::vector<Box> boxes;  ///< by rank; empty if every rank holds the whole
  View own;
  bool on_device = false;

  /// A store over this rank's box, where the caller has it.
  std::unique_ptr<Store> store(const Device& device) const;
};

/// A whole result in dense memory of its own, which must not outlive the device.
struct KeptArray {
  std::shared_ptr<void> memory;
  View view;
  bool on_device = false;
  Annotation annotation{};
};

/// By the names that they have in the job.
using CallerArrays = std::map<std::string, CallerArray>;

}  // namespace slabflow
