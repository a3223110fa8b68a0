#pragma once

#include <filesystem>
#include "core/comm/communicator.hpp"
#include "core/device/device.hpp"

namespace slabflow {

/// What every part of a run uses of the rank that it is on.
struct RankContext {
  const Communicator& comm;
  Device& device;
  std::filesystem::path scratch;
  Meter meter{};
  /// This rank's first failure. Stages agree on it before they end.
  StickyError error{};

  /// Collective. Throws AgreedError if any rank has failed.
  void agree() const { comm.agree(error.error()); }
};

}  // namespace slabflow
