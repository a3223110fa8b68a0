// The points of a study, before any is measured.
#pragma once

#include "cluster/scale/study.hpp"
#include "core/comm/sink.hpp"
#include "core/graph/registry.hpp"

namespace slabflow::cluster {

struct StudyDesign {
  const Job& job;
  Words settings;
  std::vector<int> ranks;
  std::string weak;  ///< `PARAM`, `PARAM^POWER`, or empty
  std::string machine;
  /// What a rank gets at a point with so many ranks.
  std::function<Resources(int)> resources_for;

  /// Checks the job at every point, so that a study does not fail half way. Throws UserError.
  Study checked(const Registry& registry, const Formats& formats) const;
};

}  // namespace slabflow::cluster
