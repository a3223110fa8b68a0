// What a plan comes to, in the job's own names.
#pragma once

#include "core/plan/plan.hpp"

namespace slabflow {

struct PassSummary {
  std::vector<std::string> reads;
  std::vector<std::string> computes;
  std::vector<std::string> keeps;
  std::vector<std::string> writes;
  int kernels = 0;
  double rounds = 1;  ///< at most
};

std::vector<PassSummary> summarise(const Graph& graph, const Plan& plan);
/// From files, and to files.
std::pair<double, double> bytes_moved(const Graph& graph, const Plan& plan, const std::vector<PassSummary>& passes);
/// A warning for each.
std::vector<std::string> unused_steps(const Job& job, const Graph& graph, const Plan& plan);

}  // namespace slabflow
