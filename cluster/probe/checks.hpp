// Tries what depends on a site: its MPI, its driver and its file system.
#pragma once

#include "cluster/probe/bench.hpp"

namespace slabflow::cluster {

struct SiteCheck {
  std::string subject;
  /// The setting that avoids a failure.
  std::string remedy;
  /// Why it is left out on this machine, or empty.
  std::string omission;
  /// Collective. Throws AgreedError.
  std::function<void()> run;
};

/// They refer to the bench.
std::vector<SiteCheck> site_checks(const Bench& bench);

}  // namespace slabflow::cluster
