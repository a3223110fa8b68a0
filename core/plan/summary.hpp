// What a plan comes to, in the job's own names.
#pragma once

#include "core/plan/traffic.hpp"

namespace slabflow {

struct PassSummary {
  std::vector<std::string> reads;
  std::vector<std::string> computes;
  std::vector<std::string> keeps;
  std::vector<std::string> writes;
  /// A sentence for each result, on why the pass ends with it.
  std::vector<std::string> reasons;
  Traffic traffic;
  int kernels = 0;
  double rounds = 1;  ///< at most
};

/// Such as `smooth in scratch`.
std::string describe(const Graph& graph, const StorePlan& store);

std::vector<PassSummary> summarise(const Graph& graph, const Plan& plan);
/// With the most rounds of each loop.
Traffic total_traffic(const std::vector<PassSummary>& passes);
}  // namespace slabflow
